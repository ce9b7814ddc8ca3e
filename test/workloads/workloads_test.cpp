#include "test/workloads/workloads.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "test/support/catch.h"

namespace astern::workloads {
namespace {

// The losses on which PyTorch and JAX agree.
struct Reference {
  const char* name;
  std::function<std::unique_ptr<Workload>()> make;
  double first_loss;
  double tenth_loss;
  double tolerance = 1e-4;
};

std::vector<Reference> references() {
  return {
      {"policy", policy, 0.3142324, 0.2981737},
      {"mlp", mlp, 2.3060341, 2.2953448},
      {"lstm", lstm, 2.2953706, 2.2832086},
      {"physics", physics, 40775.59, 35365.09, 1e-4 * 35365.09},
      {"ordinary hooks", [] { return hooks(HookStyle::kOrdinary); }, 0.6872319, 0.6852577},
      {"traced hooks", [] { return hooks(HookStyle::kTraced); }, 0.6872319, 0.6852577},
  };
}

void check_ten_steps(const Reference& reference) {
  INFO(reference.name);
  const std::unique_ptr<Workload> workload = reference.make();
  std::vector<double> losses(10);
  std::ranges::generate(losses, [&] { return workload->step().item<double>(); });
  CAPTURE(losses);
  CHECK(std::abs(losses.front() - reference.first_loss) <= reference.tolerance);
  CHECK(std::abs(losses.back() - reference.tenth_loss) <= reference.tolerance);
}

TEST_CASE("each workload trains eagerly to the losses of other frameworks") {
  for (const Reference& reference : references()) check_ten_steps(reference);
}

}  // namespace
}  // namespace astern::workloads
