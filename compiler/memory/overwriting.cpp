#include "compiler/memory/overwriting.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace astern::compiler {
namespace {

constexpr int64_t kStillNeeded = std::numeric_limits<int64_t>::max();

// Whether the read still sees the old contents if the kernel makes both accesses to one buffer.
bool can_share_buffer(const Launch& launch, const BufferAccess& read, const BufferAccess& write) {
  if (!read.is_exact || !write.is_exact) return false;
  const auto* nest = std::get_if<kernels::LoopNest>(&launch.work);
  return read.region == write.region ||
         (nest != nullptr && are_disjoint(nest->extents, write.region, nest->extents, read.region));
}

class Overwriter {
 public:
  Overwriter(const Dataflow& dataflow, const std::vector<Launch>& launches)
      : dataflow_(dataflow),
        owners_(dataflow.nodes.size()),
        last_uses_(owners_.size(), -1),
        destinations_(owners_.size(), kNoValue) {
    std::iota(owners_.begin(), owners_.end(), 0);
    for (int64_t time = 0; time < std::ssize(launches); ++time) {
      for (const Value member : launches[time].members) {
        Node::for_each_use(node(member), [&](Value used) { last_uses_[used] = time; });
        if (node(member).can_fault()) last_fault_ = time;
      }
    }
    for (const Value output : dataflow.outputs) last_uses_[output] = kStillNeeded;
    for (const WriteBack& write_back : dataflow.write_backs) last_uses_[write_back.value] = kStillNeeded;
    for (const auto& [input, value] : dataflow.write_backs) aim_at(dataflow.inputs[input], value);
    find_last_large_result(launches);
  }

  std::vector<Value> run(std::vector<Launch>& launches) {
    std::vector<Launch> with_copies;
    with_copies.reserve(launches.size());
    for (int64_t time = 0; time < std::ssize(launches); ++time) {
      for (const Value member : launches[time].members) {
        if (!find_buffer(member, launches[time], time)) {
          with_copies.push_back(lower_copy(dataflow_, node(member).base, member));
        }
      }
      with_copies.push_back(std::move(launches[time]));
    }
    for (const WriteBack& write_back : dataflow_.write_backs) {
      const Value input = dataflow_.inputs[write_back.input];
      if (owners_[write_back.value] != input) with_copies.push_back(lower_copy(dataflow_, write_back.value, input));
    }
    launches = std::move(with_copies);
    return std::move(owners_);
  }

 private:
  const Node& node(Value value) const { return dataflow_.nodes[value]; }

  // Marks a write-back's value, and the chain of bases that it was updated from, as destined for the input's buffer. No
  // other result is marked, so no result ever lies in an input that is still to be written.
  void aim_at(Value input, Value value) {
    do {
      destinations_[value] = input;
      value = node(value).base;
    } while (value != kNoValue && last_uses_[value] != kStillNeeded && destinations_[value] == kNoValue);
  }

  // A run allocates all that it needs before it changes an input. So a small input, such as a batch norm's statistics,
  // is changed only after the last large buffer has come, unless those are too few to matter.
  void find_last_large_result(const std::vector<Launch>& launches) {
    constexpr double kLeastTotal = 1 << 20;
    double total = 0;
    for (int64_t time = 0; time < std::ssize(launches); ++time) {
      for (const BufferAccess& access : launches[time].accesses) {
        if (!access.is_write || destinations_[access.value] != kNoValue || node(access.value).has_base()) continue;
        if (!node(access.value).device.is_cpu() || node(access.value).size_in_bytes() < kLargeBuffer) continue;
        total += static_cast<double>(node(access.value).size_in_bytes());
        if (total >= kLeastTotal) last_large_result_ = time;
      }
    }
  }

  bool may_change_input(Value input, int64_t time) const {
    return time > last_fault_ && (time >= last_large_result_ || node(input).size_in_bytes() >= kLargeBuffer);
  }

  // Returns false if the value gets a new buffer, into which its base must first be copied.
  bool find_buffer(Value value, const Launch& launch, int64_t time) {
    const Value base = node(value).base;
    if (base == kNoValue || node(base).is<kind::Empty>()) {
      if (destinations_[value] == kNoValue || !try_to_overwrite(destinations_[value], value, launch, time)) {
        try_to_overwrite_an_operand(value, launch, time);
      }
      return true;
    }
    if (!std::ranges::binary_search(launch.members, base)) return try_to_overwrite(base, value, launch, time);
    owners_[value] = owners_[base];
    return true;
  }

  // An operand's buffer is a good place for the result, since it is in the processor's cache already.
  void try_to_overwrite_an_operand(Value value, const Launch& launch, int64_t time) {
    const auto write = std::ranges::find(launch.accesses, value, &BufferAccess::value);
    if (write == launch.accesses.end()) return;
    for (const BufferAccess& read : launch.accesses) {
      if (read.is_write || read.value == kNoValue || read.region != write->region) continue;
      if (std::ranges::any_of(launch.members, [&](Value member) { return node(member).base == read.value; })) continue;
      const Node& old = node(read.value);
      if (old.size == node(value).size && old.dtype == node(value).dtype &&
          try_to_overwrite(read.value, value, launch, time))
        return;
    }
  }

  bool try_to_overwrite(Value old, Value value, const Launch& launch, int64_t time) {
    const Value owner = owners_[old];
    if (node(owner).is<kind::Constant>() || last_uses_[old] > time) return false;
    if (node(owner).device != node(value).device) return false;
    if (node(owner).is<kind::Input>() && (destinations_[value] != owner || !may_change_input(owner, time)))
      return false;
    if (disturbs_reads(old, value, launch)) return false;
    owners_[value] = owner;
    last_uses_[old] = kStillNeeded;  // Nothing else may take its buffer.
    return true;
  }

  // The updates that follow `value` in this launch write to the same buffer, so their stores count too.
  bool disturbs_reads(Value old, Value value, const Launch& launch) const {
    for (const BufferAccess& write : launch.accesses) {
      if (!write.is_write || (write.value != value && node(write.value).base != value)) continue;
      value = write.value;
      for (const BufferAccess& read : launch.accesses) {
        if (read.value == old && !can_share_buffer(launch, read, write)) return true;
      }
    }
    return false;
  }

  const Dataflow& dataflow_;
  std::vector<Value> owners_;
  std::vector<int64_t> last_uses_;
  std::vector<Value> destinations_;
  int64_t last_fault_ = -1, last_large_result_ = -1;
};

}  // namespace

std::vector<Value> overwrite_dead_values(const Dataflow& dataflow, std::vector<Launch>& launches) {
  return Overwriter(dataflow, launches).run(launches);
}

}  // namespace astern::compiler
