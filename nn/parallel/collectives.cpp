#include <array>

#include "astern/engine/modes.h"
#include "astern/engine/ops/views.h"
#include "core/check.h"
#include "nn/parallel/agreement.h"
#include "nn/parallel/world.h"

namespace astern::distributed {
namespace {

// Returns what the other ranks must agree with.
std::string checked(std::string_view op, const Tensor& tensor) {
  if (!tensor.defined()) fail("{}: the tensor is undefined", op);
  if (tensor.requires_grad() && GradMode::is_enabled()) {
    fail(
        "{}: the tensor (shape {}) requires grad, and no gradient could cross to the other ranks. Detach it, or use a "
        "NoGradGuard",
        op, tensor.sizes());
  }
  return " of " + outline(tensor);
}

}  // namespace

void all_reduce(const Tensor& tensor, ReduceOp op) {
  constexpr std::array kNames{"kSum", "kAvg", "kProduct", "kMin", "kMax"};
  const std::string arguments = checked("all_reduce", tensor) + " with " + kNames.at(static_cast<size_t>(op));
  if (op == ReduceOp::kAvg && !tensor.is_floating_point()) {
    fail("all_reduce: kAvg needs a floating dtype, but the tensor is {}", tensor.scalar_type());
  }
  tensor.copy_(Turn("all_reduce", arguments)->all_reduce(tensor, op, "all_reduce"));
}

void broadcast(const Tensor& tensor, int source) {
  const Turn turn("broadcast", fmt::format("{} from rank {}", checked("broadcast", tensor), source));
  const Group& group = turn->group();
  if (source < 0 || source >= group.size()) fail("broadcast: there is no rank {} among {}", source, group.size());
  const Tensor received = turn->broadcast(tensor, source, "broadcast");
  if (group.rank() != source) tensor.copy_(received);
}

std::vector<Tensor> all_gather(const Tensor& tensor) {
  const Turn turn("all_gather", checked("all_gather", tensor));
  std::vector<Tensor> gathered = turn->all_gather(tensor, "all_gather").to(tensor.device()).unbind(0);
  for (Tensor& part : gathered) part = part.clone();  // So that each has its own memory and version.
  return gathered;
}

void barrier() { const Turn turn("barrier"); }

}  // namespace astern::distributed
