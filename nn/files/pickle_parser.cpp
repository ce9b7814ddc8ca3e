#include "nn/files/pickle_parser.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "core/check.h"
#include "core/limits.h"

namespace astern::files {
namespace {

using enum PickleNode::Kind;

class Parser {
 public:
  explicit Parser(std::string_view bytes) : rest_(bytes) {}

  Pickle run() {
    for (char opcode = take(1)[0]; opcode != '.'; opcode = take(1)[0]) step(static_cast<uint8_t>(opcode));
    const int32_t root = pop();
    return {std::move(nodes_), root};
  }

 private:
  // The comments give the opcodes' names in Python's pickletools.
  void step(uint8_t opcode) {
    switch (opcode) {
      case 0x80: take(1); return;                        // PROTO
      case 0x95: take(8); return;                        // FRAME
      case '(': return marks_.push_back(stack_.size());  // MARK
      case 'N': return push({kNone});
      case 0x88: return push({kBool, 1});
      case 0x89: return push({kBool, 0});
      case 'K': return push({kInteger, take_number(1)});
      case 'M': return push({kInteger, take_number(2)});
      case 'J': return push({kInteger, take_signed(4)});
      case 0x8a: return push({kInteger, take_signed(take_number(1))});  // LONG1
      case 'G': return push({kReal, static_cast<int64_t>(__builtin_bswap64(take_number(8)))});
      case 'X': return push({kText, 0, take(take_number(4))});
      case 0x8c: return push({kText, 0, take(take_number(1))});
      case ']': return push({kList});
      case '}': return push({kDict});
      case ')': return push({kTuple});
      case 't': return push({.kind = kTuple, .items = pop_to_mark()});
      case 0x85:
      case 0x86:
      case 0x87: return push({.kind = kTuple, .items = pop_some(opcode - 0x84)});
      case 'a': return extend(pop_some(1), kList);  // APPEND
      case 'e': return extend(pop_to_mark(), kList);
      case 's': return extend(pop_some(2), kDict);  // SETITEM
      case 'u': return extend(pop_to_mark(), kDict);
      case 'q': memo_[take_number(1)] = top(); return;  // BINPUT
      case 'r': memo_[take_number(4)] = top(); return;
      case 'h': return recall(take_number(1));  // BINGET
      case 'j': return recall(take_number(4));
      case 'c': return push({kGlobal, 0, take_two_lines()});
      case 'Q': return push({.kind = kPersistent, .items = pop_some(1)});
      case 'R':     // REDUCE
      case 0x81: {  // NEWOBJ
        const std::vector<int32_t> both = pop_some(2);
        return push({.kind = kCall, .function = both[0], .arguments = both[1]});
      }
      case 'b': {  // BUILD
        const int32_t state = pop();
        nodes_[top()].state = state;
        return;
      }
      default:
        fail("its pickle has the opcode {:#04x}, which tensors and plain containers do not need in protocol 2", opcode);
    }
  }

  std::string_view take(int64_t count) {
    if (count > std::ssize(rest_)) fail("its pickle is cut off");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  int64_t take_number(int64_t bytes) {
    if (bytes > static_cast<int64_t>(sizeof(int64_t))) fail("its pickle has an integer of more than 64 bits");
    int64_t number = 0;
    std::ranges::copy(take(bytes), reinterpret_cast<char*>(&number));
    return number;
  }

  int64_t take_signed(int64_t bytes) {
    const int64_t number = take_number(bytes), unused = 64 - 8 * bytes;
    return bytes == 0 ? 0 : number << unused >> unused;
  }

  std::string_view take_two_lines() {
    const size_t end = rest_.find('\n', std::min(rest_.find('\n'), rest_.size()) + 1);
    return take(static_cast<int64_t>(std::min(end, rest_.size())) + 1).substr(0, end);
  }

  void push(PickleNode node) {
    stack_.push_back(static_cast<int32_t>(nodes_.size()));
    nodes_.push_back(std::move(node));
  }

  void require(size_t count) const {
    if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back()))
      fail("its pickle uses an object that it has not made");
  }

  int32_t top() const {
    require(1);
    return stack_.back();
  }

  int32_t pop() { return pop_some(1)[0]; }

  std::vector<int32_t> pop_some(size_t count) {
    require(count);
    std::vector<int32_t> items(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<int32_t> pop_to_mark() {
    if (marks_.empty()) fail("its pickle ends a list that it has not begun");
    std::vector<int32_t> items = pop_some(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void extend(const std::vector<int32_t>& items, PickleNode::Kind kind) {
    PickleNode& node = nodes_[top()];
    const bool fits =
        kind == kList ? node.kind == kList : (node.kind == kDict || node.kind == kCall) && items.size() % 2 == 0;
    if (!fits) fail("its pickle adds items to something that is no plain container");
    node.items.insert(node.items.end(), items.begin(), items.end());
  }

  void recall(int64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) fail("its pickle uses an object that it has not made");
    stack_.push_back(found->second);
  }

  std::string_view rest_;
  std::vector<PickleNode> nodes_;
  std::vector<int32_t> stack_;
  std::vector<size_t> marks_;  // Heights of the stack.
  std::unordered_map<int64_t, int32_t> memo_;
};

}  // namespace

Pickle parse_pickle(std::string_view bytes) {
  if (std::ssize(bytes) > kMostPickleBytes)
    fail("its pickle has {} bytes besides the tensors, and may have {}", bytes.size(), kMostPickleBytes);
  return Parser(bytes).run();
}

}  // namespace astern::files
