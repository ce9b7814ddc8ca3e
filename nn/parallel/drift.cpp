#include "nn/parallel/drift.h"

#include <xxhash.h>

#include <algorithm>
#include <limits>

#include "astern/engine/modes.h"
#include "astern/engine/ops/factories.h"
#include "core/check.h"
#include "nn/parallel/reducer.h"

namespace astern::distributed {
namespace {

int64_t hash_of(const Tensor& parameter) {
  const Tensor elements = parameter.detach().cpu().contiguous();
  return static_cast<int64_t>(XXH3_64bits(elements.data_ptr(), elements.nbytes()));
}

// How far rounding may take another rank's copy of `values` between two comparisons.
double rounding_in(const Tensor& values) {
  constexpr double kUnitsInLastPlace = 64;
  if (!values.is_floating_point()) return 0;
  const double epsilon =
      values.scalar_type() == kFloat32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  return kUnitsInLastPlace * epsilon * values.abs().max().item<double>();
}

// For a parameter whose hashes differ.
void mend_or_throw(Channel& channel, const std::string& name, const Tensor& parameter, std::string_view advice) {
  const Tensor own = parameter.detach().cpu(), first = channel.broadcast(own, 0, kDataParallel);
  const Tensor gaps = channel.all_gather((own.to(kFloat64) - first.to(kFloat64)).abs().max(), kDataParallel);
  const int64_t furthest = gaps.argmax().item<int64_t>();
  const auto gap = gaps[furthest].item<double>();
  if (!(gap <= rounding_in(first))) {
    fail("{}: the ranks have drifted apart: parameter \"{}\" on rank {} differs from rank 0's by up to {:g}. {}",
         kDataParallel, name, furthest, gap, advice);
  }
  // Backward may still need the parameter, and to it these are the same values.
  parameter.data().copy_(first);
}

}  // namespace

void check_no_drift(Channel& channel, const State& parameters,
                    FunctionRef<std::string_view(const Tensor&)> advice_for) {
  const NoGradGuard no_grad;
  const variable_list& tensors = parameters.tensors;
  check_same_parameters(channel, parameters.names, tensors);
  std::vector<int64_t> hashes(tensors.size());
  std::ranges::transform(tensors, hashes.begin(), hash_of);
  const Tensor gathered = channel.all_gather(tensor(hashes, kInt64), kDataParallel);
  const auto by_rank = gathered.accessor<int64_t, 2>();
  for (int64_t i = 0; i < std::ssize(tensors); ++i) {
    bool is_same = true;
    for (int rank = 1; rank < channel.group().size(); ++rank) is_same &= by_rank[rank][i] == by_rank[0][i];
    if (!is_same) mend_or_throw(channel, parameters.names[i], tensors[i], advice_for(tensors[i]));
  }
}

}  // namespace astern::distributed
