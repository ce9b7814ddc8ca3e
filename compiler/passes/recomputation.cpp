#include "compiler/passes/recomputation.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "compiler/indexing.h"

namespace astern::compiler {
namespace {

constexpr int kMostMaps = 6;
constexpr int64_t kLeastBytes = 1 << 17;  // Smaller values stay in the cache.
constexpr int64_t kLeastRepeats = 16;     // Of an operand that counts as small.
constexpr Value kNearby = 64;             // In nodes.

class Recomputer {
 public:
  explicit Recomputer(Dataflow& dataflow)
      : dataflow_(dataflow),
        is_pinned_(dataflow.results()),
        readers_(dataflow.nodes.size()),
        places_(dataflow.nodes.size()) {
    std::iota(places_.begin(), places_.end(), 0);
    for (Value value = 0; value < dataflow.size(); ++value) {
      Node::for_each_use(node(value), [&](Value used) {
        readers_[used].push_back(value);
        if (!node(value).is_fusible() || node(value).is<kind::Gather>() || used == node(value).base)
          is_pinned_[used] = true;
      });
    }
  }

  void run() {
    const Value count = dataflow_.size();
    for (Value value = 0; value < count; ++value) try_to_recompute(value);
    if (dataflow_.size() == count) return;
    std::vector<Value> order(dataflow_.nodes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Value value) { return std::tuple(places_[value], value < count, value); });
    dataflow_.rearrange(order);
  }

 private:
  // Maps, the last of them first, each of which reads one large value. That is the next, or for the last the source.
  struct Chain {
    std::vector<Value> maps;
    Value source = kNoValue;
  };

  const Node& node(Value value) const { return dataflow_.nodes[value]; }

  // The only large operand of a cheap map, if it has just one and reads all of it.
  Value large_operand_of(const Node& map) const {
    if (!map.is<kind::Map>() || map.can_fault() || info(map.as<kind::Map>()->op).is_costly) return kNoValue;
    Value large = kNoValue;
    for (const auto& [value, region] : map.operands) {
      if (node(value).size <= map.size / kLeastRepeats) continue;
      if ((large != kNoValue && large != value) || !covers_once(map.extents, region, node(value).size)) return kNoValue;
      large = value;
    }
    return large;
  }

  bool is_read_soon_after(Value value, Value place) const {
    const auto reader = std::ranges::lower_bound(readers_[value], place);
    return reader != readers_[value].end() && *reader - place <= kNearby && node(*reader).is_fusible();
  }

  Chain chain_to(Value value, Value reader) const {
    Chain chain;
    while (std::ssize(chain.maps) < kMostMaps) {
      chain.maps.push_back(value);
      value = large_operand_of(node(value));
      if (value == kNoValue || value >= std::ssize(readers_)) break;
      if (is_read_soon_after(value, reader)) return {chain.maps, value};
    }
    return {};
  }

  void try_to_recompute(Value value) {
    if (is_pinned_[value] || node(value).size_in_bytes() < kLeastBytes) return;
    std::vector<Value>& readers = readers_[value];
    const auto later =
        std::ranges::find_if(readers, [&](Value reader) { return node(reader).section > node(value).section; });
    if (later == readers.end() || readers.back() - *later > kNearby) return;
    const Chain chain = chain_to(value, *later);
    if (chain.maps.empty()) return;

    Value original = chain.source, copy = chain.source;
    for (auto map = chain.maps.rbegin(); map != chain.maps.rend(); original = *map++) {
      Node again = node(*map);
      again.section = node(*later).section;
      redirect(again, original, copy);
      copy = dataflow_.add(std::move(again));
      places_.push_back(*later);
    }
    for (auto reader = later; reader != readers.end(); ++reader) redirect(dataflow_.nodes[*reader], value, copy);
    readers.erase(later, readers.end());
  }

  static void redirect(Node& reader, Value from, Value to) {
    for (Operand& operand : reader.operands) operand.value = operand.value == from ? to : operand.value;
  }

  Dataflow& dataflow_;
  std::vector<bool> is_pinned_;  // Whether the value has to be stored in any case.
  std::vector<std::vector<Value>> readers_;
  std::vector<Value> places_;  // Each copy goes just before this node.
};

}  // namespace

void recompute_cheap_values(Dataflow& dataflow) { Recomputer(dataflow).run(); }

}  // namespace astern::compiler
