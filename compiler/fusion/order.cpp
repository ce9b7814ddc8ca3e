#include "compiler/fusion/order.h"

#include <algorithm>
#include <numeric>

namespace astern::compiler {
namespace {

constexpr int kMostEdgesSearched = 1024;

void move_all(std::vector<Value>& from, std::vector<Value>& to) {
  if (from.size() > to.size()) from.swap(to);
  to.insert(to.end(), from.begin(), from.end());
  from = std::vector<Value>();
}

}  // namespace

GroupOrder::GroupOrder(const Dataflow& dataflow)
    : parents_(dataflow.nodes.size(), kNoValue),
      positions_(parents_.size()),
      before_(parents_.size()),
      after_(parents_.size()),
      last_search_(parents_.size()) {
  std::iota(positions_.begin(), positions_.end(), 0);
  for (Value value = 0; value < dataflow.size(); ++value) {
    if (dataflow.nodes[value].is_computed()) parents_[value] = value;
    Node::for_each_use(dataflow.nodes[value], [&](Value used) {
      if (parents_[used] != kNoValue) add_edge(used, value);
    });
  }
}

Value GroupOrder::leader_of(Value value) {
  while (value != kNoValue && parents_[value] != value) value = parents_[value];
  return value;
}

void GroupOrder::try_to_order(Value first, Value second) {
  if (positions_[first] > positions_[second]) {
    auto ancestors = between(first, second, before_, false);
    auto descendants = ancestors ? between(second, first, after_, false) : std::nullopt;
    if (!descendants) return;
    rearrange(std::move(*ancestors), first, second, std::move(*descendants));
  }
  add_edge(first, second);
}

bool GroupOrder::try_to_merge(Value survivor, Value absorbed) {
  const auto [early, late] =
      std::ranges::minmax({survivor, absorbed}, {}, [&](Value group) { return positions_[group]; });
  if (!bring_together(early, late, survivor)) return false;
  parents_[absorbed] = survivor;
  move_all(before_[absorbed], before_[survivor]);
  move_all(after_[absorbed], after_[survivor]);
  return true;
}

std::vector<Value> GroupOrder::leaders() const {
  std::vector<Value> leaders;
  for (Value value = 0; value < std::ssize(parents_); ++value) {
    if (parents_[value] == value) leaders.push_back(value);
  }
  std::ranges::sort(leaders, {}, [&](Value leader) { return positions_[leader]; });
  return leaders;
}

void GroupOrder::add_edge(Value from, Value to) {
  after_[from].push_back(to);
  before_[to].push_back(from);
}

// Returns the groups that `edges` lead to from `from`, and that lie between `from` and `to` in the order. Returns
// nothing if the search is too long, or if it reaches `to`. With `may_touch`, a direct edge from `from` to `to` is
// allowed.
std::optional<GroupOrder::Groups> GroupOrder::between(Value from, Value to, Edges& edges, bool may_touch) {
  const auto [low, high] = std::minmax(positions_[from], positions_[to]);
  ++searches_;
  int budget = kMostEdgesSearched;
  Groups found{from};
  for (size_t next = 0; next < found.size(); ++next) {
    const Value group = found[next];
    std::vector<Value>& ends = edges[group];
    for (size_t i = ends.size(); i-- > 0;) {
      const Value end = ends[i] = leader_of(ends[i]);
      if (end == group) {
        ends[i] = ends.back();
        ends.pop_back();
        continue;
      }
      if (--budget < 0 || (end == to && !(may_touch && group == from))) return std::nullopt;
      if (positions_[end] <= low || positions_[end] >= high || last_search_[end] == searches_) continue;
      last_search_[end] = searches_;
      found.push_back(end);
    }
  }
  found.erase(found.begin());
  return found;
}

// Redistributes the positions that all these groups hold, so that they run in the order of the arguments.
void GroupOrder::rearrange(Groups ancestors, Value first, Value second, Groups descendants) {
  const auto position = [&](Value group) { return positions_[group]; };
  std::ranges::sort(ancestors, {}, position);
  std::ranges::sort(descendants, {}, position);
  Groups all = std::move(ancestors);
  all.insert(all.end(), {first, second});
  all.insert(all.end(), descendants.begin(), descendants.end());

  std::vector<Value> positions(all.size());
  std::ranges::transform(all, positions.begin(), position);
  std::ranges::sort(positions);
  for (size_t i = 0; i < all.size(); ++i) positions_[all[i]] = positions[i];
}

// Gives `survivor`, which is `early` or `late`, a position at which both groups could run. An early position is best,
// because the late group's operands are then freed sooner.
bool GroupOrder::bring_together(Value early, Value late, Value survivor) {
  auto ancestors = between(late, early, before_, true);
  if (ancestors && ancestors->empty()) {
    positions_[survivor] = positions_[early];
    return true;
  }
  auto descendants = between(early, late, after_, true);
  if (descendants && descendants->empty()) {
    positions_[survivor] = positions_[late];
    return true;
  }
  if (!ancestors || !descendants) return false;
  rearrange(std::move(*ancestors), early, late, std::move(*descendants));
  return true;
}

}  // namespace astern::compiler
