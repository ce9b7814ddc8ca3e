#include "nn/parallel/drift.h"

#include <xxhash.h>

#include <algorithm>

#include "astern/engine/modes.h"
#include "astern/engine/ops/factories.h"
#include "core/check.h"
#include "nn/parallel/grad_reducer.h"

namespace astern::distributed {
namespace {

int64_t hash_of(const Tensor& parameter) {
  // A pointer into the parameter itself would keep compiled steps from deferring its update.
  const Tensor elements = empty(parameter.sizes(), parameter.scalar_type()).copy_(parameter.detach());
  return static_cast<int64_t>(XXH3_64bits(elements.data_ptr(), elements.nbytes()));
}

// How far rounding may take another rank's copy of `values` between two comparisons.
double rounding_in(const Tensor& values) {
  if (!values.is_floating_point()) return 0;
  const double units_in_last_place = is_narrow(values.dtype()) ? 1 : 64;
  return units_in_last_place * traits_of(values.dtype()).epsilon * values.abs().max().item<double>();
}

// Handles a parameter whose hashes differ: copies rank 0's values if the difference is only rounding, and otherwise
// throws.
void repair_or_throw(Communicator& communicator, const std::string& name, const Tensor& parameter,
                     std::string_view advice) {
  const Tensor own = parameter.detach().cpu(), first = communicator.broadcast(own, 0, kDataParallel);
  const Tensor gaps = communicator.all_gather((own.to(kFloat64) - first.to(kFloat64)).abs().max(), kDataParallel);
  const int64_t furthest = gaps.argmax().item<int64_t>();
  const auto gap = gaps[furthest].item<double>();
  if (!(gap <= rounding_in(first))) {
    fail("{}: the ranks have drifted apart: parameter \"{}\" on rank {} differs from rank 0's by up to {:g}. {}",
         kDataParallel, name, furthest, gap, advice);
  }
  // Write through `data()` to keep the version. Backward may still need the parameter, and a change of mere rounding
  // should not invalidate it.
  parameter.data().copy_(first);
}

}  // namespace

void check_no_drift(Communicator& communicator, const ReplicatedTensors& parameters,
                    FunctionRef<std::string_view(const Tensor&)> advice_for) {
  const NoGradGuard no_grad;
  const variable_list& tensors = parameters.tensors;
  check_same_parameters(communicator, parameters.names, tensors);
  std::vector<int64_t> hashes(tensors.size());
  std::ranges::transform(tensors, hashes.begin(), hash_of);
  const Tensor gathered = communicator.all_gather(tensor(hashes, kInt64), kDataParallel);
  const auto by_rank = gathered.accessor<int64_t, 2>();
  for (int64_t i = 0; i < std::ssize(tensors); ++i) {
    bool is_same = true;
    for (int rank = 1; rank < communicator.group().size(); ++rank) is_same &= by_rank[rank][i] == by_rank[0][i];
    if (!is_same) repair_or_throw(communicator, parameters.names[i], tensors[i], advice_for(tensors[i]));
  }
}

}  // namespace astern::distributed
