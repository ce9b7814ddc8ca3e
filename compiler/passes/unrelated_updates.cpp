#include "compiler/passes/unrelated_updates.h"

#include <cstdlib>

#include "compiler/indexing.h"

namespace astern::compiler {
namespace {

constexpr int kMostSteps = 16;  // How many runs or single updates one read looks past. It keeps the pass linear.

// Consecutive updates of one shape, each `step` elements past the one before. So they all lie in one region.
struct Run {
  Value root = kNoValue;  // The base of the first.
  int64_t count = 1, step = 0;
};

class Chains {
 public:
  explicit Chains(const Dataflow& dataflow) : dataflow_(dataflow), runs_(dataflow.nodes.size()) {
    for (Value value = 0; value < dataflow.size(); ++value) {
      if (is_update(value)) runs_[value] = run_ending_in(node(value));
    }
  }

  bool is_update(Value value) const { return node(value).is<kind::Update>(); }

  // The earliest value that is known to hold the elements that this operand reads.
  Value source_of(const Node& reader, size_t index) const {
    const auto& [first, region] = reader.operands[index];
    Value value = first;
    if (reader.is<kind::Result>() || !(reader.loads(index) || reader.is<kind::Matmul>())) return value;
    for (int step = 0; step < kMostSteps && is_update(value); ++step) {
      const Dims sizes = reader.sizes_of(index);
      if (run_avoids(value, sizes, region)) {
        value = runs_[value].root;
      } else if (are_disjoint(node(value).extents, node(value).result, sizes, region)) {
        value = node(value).base;
      } else {
        break;
      }
    }
    return value;
  }

 private:
  const Node& node(Value value) const { return dataflow_.nodes[value]; }

  Run run_ending_in(const Node& update) const {
    const Node& before = node(update.base);
    if (!is_update(update.base) || before.extents != update.extents || before.result.strides != update.result.strides) {
      return {update.base};
    }
    const Run& run = runs_[update.base];
    const int64_t step = update.result.offset - before.result.offset;
    if (step == 0) return run;
    return run.count == 1 || step == run.step ? Run{run.root, run.count + 1, step} : Run{update.base};
  }

  bool run_avoids(Value last, IntArrayRef sizes, const Region& read) const {
    const auto [root, count, step] = runs_[last];
    Dims extents = node(last).extents;
    Region all = node(last).result;
    extents.push_back(count);
    all.strides.push_back(std::abs(step));
    if (step > 0) all.offset -= (count - 1) * step;
    return are_disjoint(extents, all, sizes, read);
  }

  const Dataflow& dataflow_;
  std::vector<Run> runs_;  // For each update, the run that it ends.
};

bool is_fill(const Node& node) { return node.applies(Op::kCopy) && is_uniform(node.operands[0].region); }

// For each value, itself if it must be computed however reads are redirected. Otherwise the last value before it in its
// chain that must be.
std::vector<Value> last_needed(const Dataflow& dataflow, const Chains& chains) {
  std::vector<bool> is_needed = dataflow.results();
  for (Value value = dataflow.size() - 1; value >= 0; --value) {
    const Node& node = dataflow.nodes[value];
    if (!chains.is_update(value)) is_needed[value] = true;
    if (node.has_base() && is_needed[value]) is_needed[node.base] = true;
    for (size_t i = 0; i < node.operands.size(); ++i) is_needed[chains.source_of(node, i)] = true;
  }
  std::vector<Value> last(is_needed.size());
  for (Value value = 0; value < dataflow.size(); ++value) {
    last[value] = is_needed[value] ? value : last[dataflow.nodes[value].base];
  }
  return last;
}

}  // namespace

// A read of an older value would stop the updates after that from happening in place. So it goes back only past those
// that nothing needs, or to a fill, which is not read from memory.
void skip_unrelated_updates(Dataflow& dataflow) {
  const Chains chains(dataflow);
  const std::vector<Value> last = last_needed(dataflow, chains);
  for (Node& node : dataflow.nodes) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Value source = chains.source_of(node, i);
      Value& value = node.operands[i].value;
      value = node.loads(i) && is_fill(dataflow.nodes[source]) ? source : last[value];
    }
  }
}

}  // namespace astern::compiler
