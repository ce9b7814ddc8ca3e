// The driver: every pass, in order.
#include "compiler/schedule.h"

#include "compiler/fusion/fusion.h"
#include "compiler/graph.h"
#include "compiler/passes/common_subexpressions.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/distinct_results.h"
#include "compiler/passes/forwarding.h"
#include "compiler/passes/sinking.h"
#include "compiler/runner.h"
#include "compiler/text.h"
#include "core/log.h"

namespace astern::compiler {
namespace {

constexpr auto kChannel = logging::Channel::kGraph;

constexpr void (*kPasses[])(Dataflow&) = {
    forward_copies,   share_common_subexpressions, make_results_distinct, remove_dead_code, sink_producers,
    remove_dead_code,
};

}  // namespace

Schedule::Schedule(Dataflow recorded, kernels::Backend& backend) : dataflow_(std::move(recorded)) {
  if (logging::enabled(kChannel)) logging::info(kChannel, "before the passes:\n" + listing(dataflow_));
  for (const auto pass : kPasses) pass(dataflow_);
  plan_ = plan_memory(dataflow_, lower(dataflow_, fuse(dataflow_)));
  if (logging::enabled(kChannel)) logging::info(kChannel, "after the passes:\n" + listing(dataflow_, plan_));
  executable_ = make_runner(dataflow_, plan_, backend);
}

std::shared_ptr<const Executable> compile_unoptimised(const Dataflow& dataflow) {
  Dataflow plain = dataflow;
  make_results_distinct(plain);
  std::vector<Group> groups;
  for (Value value = 0; value < plain.size(); ++value) {
    if (plain.nodes[value].is_computed()) groups.push_back(group_of_one(plain, value));
  }
  return make_runner(plain, plan_memory(plain, lower(plain, groups)), kernels::cpu_backend());
}

}  // namespace astern::compiler
