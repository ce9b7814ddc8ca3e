#include "compiler/lowering.h"

#include <algorithm>
#include <map>

#include "core/check.h"

namespace astern::compiler {
namespace {

constexpr int16_t kNone = -1;

std::vector<bool> needed_in_memory(const Dataflow& dataflow, const std::vector<FusionGroup>& groups) {
  std::vector<bool> is_needed = dataflow.results();
  std::vector<const FusionGroup*> homes(dataflow.nodes.size());
  for (const FusionGroup& group : groups) {
    for (const GroupMember& member : group.members) {
      homes[member.value] = &group;
      Node::for_each_use(dataflow.nodes[member.value], [&](Value used) {
        if (homes[used] != &group) is_needed[used] = true;
      });
    }
  }
  return is_needed;
}

class NestBuilder {
 public:
  NestBuilder(const Dataflow& dataflow, const LoopDomain& domain) : dataflow_(dataflow) {
    nest_.extents = domain.extents;
    nest_.reduced = domain.reduced;
  }

  void add(const GroupMember& member, bool is_needed_in_memory) {
    const Node& node = dataflow_.nodes[member.value];
    SmallVector<int16_t, 3> args;
    int16_t access = kNone;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Value used = node.operands[i].value;
      const Region region = member.over_domain(node.operands[i].region);
      if (node.loads(i)) {
        args.push_back(read(used, region));
      } else {
        access = open({.value = used, .region = region, .is_exact = false});
      }
    }
    const Region result = member.over_domain(node.result);
    if (const auto* positions = node.as<kind::Positions>()) {
      access = open({.region = member.over_domain({0, positions->steps})});
    }
    if (node.is<kind::Scatter>()) access = open({member.value, result, true, false});

    members_.push_back(member.value);
    computed_.push_back(emit(nest_, node, args, access));
    if (node.is<kind::Scatter>() || !(is_needed_in_memory || node.has_base())) return;
    write(computed_.back(), member.value, result);
  }

  int16_t read(Value value, const Region& region) {
    const auto member = std::ranges::lower_bound(members_, value);
    if (member != members_.end() && *member == value) return computed_[member - members_.begin()];
    const BufferAccess access{value, region};
    const auto known = std::ranges::find(accesses_, access);
    if (known != accesses_.end()) return loaded_[known - accesses_.begin()];
    const int16_t index = open(access);
    return loaded_[index] = emit_load(nest_, dataflow_.nodes[value].dtype, index);
  }

  void write(int16_t instruction, Value value, const Region& region) {
    emit_store(nest_, instruction, open({value, region, true}));
  }

  Launch finish(Device device) { return {std::move(members_), std::move(accesses_), std::move(nest_), device}; }

 private:
  int16_t open(const BufferAccess& access) {
    accesses_.push_back(access);
    loaded_.push_back(kNone);
    return nest_.add_access(access.region.strides);
  }

  const Dataflow& dataflow_;
  kernels::LoopNest nest_;
  std::vector<Value> members_;     // In ascending order.
  std::vector<int16_t> computed_;  // For each member, the instruction that gives its value.
  std::vector<BufferAccess> accesses_;
  std::vector<int16_t> loaded_;  // For each access, the instruction that loads it, or `kNone`.
};

// Maps each library call that has several results to the values of its results after the first, in order.
std::map<Value, std::vector<Value>> find_further_results(const Dataflow& dataflow) {
  std::map<Value, std::vector<Value>> results;
  for (Value value = 0; value < dataflow.size(); ++value) {
    const auto* result = dataflow.nodes[value].as<kind::Result>();
    if (result == nullptr) continue;
    std::vector<Value>& of_call = results[dataflow.nodes[value].operands[0].value];
    of_call.push_back(value);
    ASTERN_ASSERT(result->index == std::ssize(of_call));
  }
  return results;
}

Launch lower_library_call(const Dataflow& dataflow, std::vector<Value> results) {
  const Node& node = dataflow.nodes[results[0]];
  SmallVector<const Region*, 3> regions, written;
  std::vector<BufferAccess> accesses;
  accesses.reserve(node.operands.size() + results.size());
  for (const Operand& operand : node.operands) {
    regions.push_back(&operand.region);
    accesses.push_back({operand.value, operand.region, false, &operand == node.addend()});
  }
  for (const Value result : results) {
    written.push_back(&dataflow.nodes[result].result);
    accesses.push_back({result, dataflow.nodes[result].result, true, node.addend() != nullptr});
  }
  if (node.is<kind::Transfer>()) {
    const Device source = dataflow.nodes[node.operands[0].value].device;
    return {std::move(results), std::move(accesses), as_copy(node), node.device, source};
  }
  // Moving `call` trips a false warning in GCC 12.
  const kernels::LibraryCall call = as_library_call(node, regions, written);
  return {std::move(results), std::move(accesses), call, node.device};
}

}  // namespace

std::vector<Launch> lower(const Dataflow& dataflow, const std::vector<FusionGroup>& groups) {
  const std::vector<bool> is_needed = needed_in_memory(dataflow, groups);
  std::map<Value, std::vector<Value>> further_results = find_further_results(dataflow);
  std::vector<Launch> launches;
  launches.reserve(groups.size());
  for (const FusionGroup& group : groups) {
    const Value first = group.members[0].value;
    if (dataflow.nodes[first].is<kind::Result>()) continue;
    if (dataflow.nodes[first].is_library_call()) {
      std::vector<Value> results = std::move(further_results[first]);
      results.insert(results.begin(), first);
      launches.push_back(lower_library_call(dataflow, std::move(results)));
      continue;
    }
    NestBuilder builder(dataflow, group.domain);
    for (const GroupMember& member : group.members) builder.add(member, is_needed[member.value]);
    launches.push_back(builder.finish(dataflow.nodes[first].device));
  }
  return launches;
}

Launch lower_copy(const Dataflow& dataflow, Value from, Value to) {
  const Region all{0, {1}};
  NestBuilder builder(dataflow, {{dataflow.nodes[from].size}});
  builder.write(builder.read(from, all), to, all);
  return builder.finish(dataflow.nodes[to].device);
}

}  // namespace astern::compiler
