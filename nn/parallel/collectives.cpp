#include <array>

#include "astern/engine/modes.h"
#include "astern/engine/ops/views.h"
#include "core/check.h"
#include "nn/parallel/agreement.h"
#include "nn/parallel/world.h"

namespace astern::distributed {
namespace {

std::string fault_of(const Tensor& tensor) {
  if (!tensor.defined()) return "the tensor is undefined";
  if (!tensor.requires_grad() || !GradMode::is_enabled()) return "";
  return fmt::format(
      "the tensor (shape {}) requires grad, and no gradient could cross to the other ranks. Detach it, or use a "
      "NoGradGuard",
      tensor.sizes());
}

// A rank whose arguments are invalid still takes part in the guard's check before it throws. Otherwise its next call
// would be matched with the other ranks' current one.
CollectiveGuard guard_for(std::string_view op, const Tensor& tensor, std::string_view options = "",
                          std::string fault = "") {
  if (fault.empty()) fault = fault_of(tensor);
  CollectiveGuard guard(op, fault.empty() ? fmt::format(" of {}{}", outline(tensor), options) : " in vain: " + fault);
  if (!fault.empty()) fail("{}: {}", op, fault);
  return guard;
}

}  // namespace

void all_reduce(const Tensor& tensor, ReduceOp op) {
  constexpr std::array kNames{" with kSum", " with kAvg", " with kProduct", " with kMin", " with kMax"};
  const bool cannot_divide = op == ReduceOp::kAvg && tensor.defined() && !tensor.is_floating_point();
  const CollectiveGuard guard = guard_for(
      "all_reduce", tensor, kNames.at(static_cast<size_t>(op)),
      cannot_divide ? fmt::format("kAvg needs a floating dtype, but the tensor is {}", tensor.scalar_type()) : "");
  tensor.copy_(guard->all_reduce(tensor, op, "all_reduce"));
}

void broadcast(const Tensor& tensor, int source) {
  const CollectiveGuard guard = guard_for("broadcast", tensor, fmt::format(" from rank {}", source));
  const ProcessGroup& group = guard->group();
  if (source < 0 || source >= group.size()) fail("broadcast: there is no rank {} among {}", source, group.size());
  const Tensor received = guard->broadcast(tensor, source, "broadcast");
  if (group.rank() != source) tensor.copy_(received);
}

std::vector<Tensor> all_gather(const Tensor& tensor) {
  const CollectiveGuard guard = guard_for("all_gather", tensor);
  std::vector<Tensor> gathered = guard->all_gather(tensor, "all_gather").to(tensor.device()).unbind(0);
  for (Tensor& part : gathered) part = part.clone();  // Each part gets its own memory and version counter.
  return gathered;
}

void barrier() { const CollectiveGuard guard("barrier"); }

}  // namespace astern::distributed
