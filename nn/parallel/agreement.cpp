#include "nn/parallel/agreement.h"

#include <xxhash.h>

#include <algorithm>

#include "astern/engine/ops/factories.h"
#include "core/check.h"

namespace astern::distributed {
namespace {

constexpr char kEndOfItem = '\0';

std::vector<std::string> items_of(Communicator& communicator, int rank, std::string text, int64_t length,
                                  std::string_view what) {
  text.resize(length);
  const Tensor bytes = communicator.broadcast(from_blob(text.data(), {length}, kUInt8), rank, what);
  std::vector<std::string> items(1);
  for (const char byte : std::string_view(static_cast<const char*>(bytes.data_ptr()), length)) {
    byte == kEndOfItem ? void(items.emplace_back()) : items.back().push_back(byte);
  }
  items.back() = "nothing more";
  return items;
}

}  // namespace

void check_same(Communicator& communicator, const std::vector<std::string>& items, std::string_view what,
                std::string_view verb) {
  std::string text;
  for (const std::string& item : items) text.append(item).push_back(kEndOfItem);
  const auto hash = static_cast<int64_t>(XXH3_64bits(text.data(), text.size()));
  const Tensor gathered = communicator.all_gather(tensor({hash, static_cast<int64_t>(text.size())}, kInt64), what);
  const auto summaries = gathered.accessor<int64_t, 2>();

  for (int rank = 1; rank < communicator.group().size(); ++rank) {
    if (summaries[rank][0] == summaries[0][0]) continue;
    const std::vector<std::string> first = items_of(communicator, 0, text, summaries[0][1], what);
    const std::vector<std::string> other = items_of(communicator, rank, text, summaries[rank][1], what);
    const auto [ours, theirs] = std::mismatch(first.begin(), first.end() - 1, other.begin(), other.end() - 1);
    fail("{}: the ranks differ: rank 0 {} {}, but rank {} {} {}", what, verb, *ours, rank, verb, *theirs);
  }
}

std::string outline(const Tensor& tensor) {
  return to_text(tensor.scalar_type(), tensor.sizes(), kCPU) + (tensor.is_cuda() ? " on a GPU" : "");
}

}  // namespace astern::distributed
