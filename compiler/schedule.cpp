// The driver: every pass, in order.
#include "compiler/schedule.h"

#include "compiler/fusion/fusion.h"
#include "compiler/passes/common_subexpressions.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/distinct_results.h"
#include "compiler/passes/epilogues.h"
#include "compiler/passes/forwarding.h"
#include "compiler/passes/loop_order.h"
#include "compiler/passes/placement.h"
#include "compiler/passes/recomputation.h"
#include "compiler/passes/sinking.h"
#include "compiler/passes/transposition.h"
#include "compiler/passes/unrelated_updates.h"
#include "compiler/text.h"
#include "core/log.h"
#include "core/slow_work.h"

namespace astern::compiler {
namespace {

constexpr auto kChannel = logging::Channel::kGraph;

// clang-format off
constexpr void (*kPasses[])(Dataflow&) = {
    order_loops_by_memory,
    skip_unrelated_updates,
    forward_copies,
    recompute_cheap_values,
    share_common_subexpressions,
    make_results_distinct,
    remove_dead_code,
    move_numbers_to_their_users,
    add_within_products,
    sink_producers,
    remove_dead_code,
    transpose_reused_operands,
};
// clang-format on

}  // namespace

Schedule optimise(Dataflow recorded) {
  for (const auto pass : kPasses) {
    SlowWork::check();
    pass(recorded);
  }
  MemoryPlan plan = plan_memory(recorded, lower(recorded, fuse(recorded)));
  return {std::move(recorded), std::move(plan)};
}

Schedule optimise_and_log(Dataflow recorded) {
  if (!logging::enabled(kChannel)) return optimise(std::move(recorded));
  logging::write_lines(LogLevel::kInfo, kChannel, "before the passes:\n" + listing(recorded));
  Schedule schedule = optimise(std::move(recorded));
  logging::write_lines(LogLevel::kInfo, kChannel, "after the passes:\n" + listing(schedule.dataflow, schedule.plan));
  return schedule;
}

Schedule leave_unoptimised(Dataflow recorded) {
  make_results_distinct(recorded);
  std::vector<FusionGroup> groups;
  for (Value value = 0; value < recorded.size(); ++value) {
    if (recorded.nodes[value].is_computed()) groups.push_back(group_of_one(recorded, value));
  }
  MemoryPlan plan = plan_memory(recorded, lower(recorded, groups));
  return {std::move(recorded), std::move(plan)};
}

}  // namespace astern::compiler
