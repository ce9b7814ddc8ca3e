// A Gaussian process: it fits its length scale, its amplitude and the noise to samples of a curve, by the marginal
// likelihood. Then it plots the samples, its mean and two standard deviations around that.
#include <astern/astern.h>

#include <charconv>
#include <cstdio>
#include <fstream>
#include <string>
#include <string_view>

namespace {

using astern::Tensor;

constexpr int kSteps = 100;
constexpr double kNoise = 0.2, kReach = 5;

Tensor curve(const Tensor& x) { return (2 * x).sin() + 0.3 * x; }

// The parameters are logarithms, which keeps the scales positive.
struct Process : astern::nn::Module {
  Tensor covariance(const Tensor& a, const Tensor& b) const {
    return (2 * log_amplitude - 0.5 * ((a - b.t()) / log_length.exp()).square()).exp();
  }

  Tensor factor(const Tensor& x) const {
    return astern::linalg_cholesky(covariance(x, x) + (2 * log_noise).exp() * astern::eye(x.size(0)));
  }

  // The negative log-likelihood of each sample, but for a constant.
  Tensor loss(const Tensor& x, const Tensor& y) const {
    const Tensor lower = factor(x), whitened = astern::linalg_solve_triangular(lower, y, /*upper=*/false);
    return (0.5 * whitened.square().sum() + lower.diagonal().log().sum()) / x.size(0);
  }

  Tensor log_length = register_parameter("log_length", astern::zeros({}));
  Tensor log_amplitude = register_parameter("log_amplitude", astern::zeros({}));
  Tensor log_noise = register_parameter("log_noise", astern::zeros({}));
};

void fit(Process& process, const Tensor& x, const Tensor& y) {
  astern::optim::Adam optimizer(process.parameters(), 0.1);
  const auto step = astern::compile([&] {
    optimizer.zero_grad();
    const Tensor loss = process.loss(x, y);
    loss.backward();
    optimizer.step();
    return loss.detach();
  });
  for (int done = 1; done <= kSteps; ++done) {
    const Tensor loss = step();
    if (done % 20 != 0) continue;
    std::printf("step %3d: loss %.4f, length %.3f, amplitude %.3f, noise %.3f\n", done, loss.item<double>(),
                process.log_length.exp().item<double>(), process.log_amplitude.exp().item<double>(),
                process.log_noise.exp().item<double>());
  }
}

// As SVG lists them. The picture is 800 by 400.
std::string points(const Tensor& x, const Tensor& y) {
  const Tensor places = astern::cat({400 + 64 * x, 200 - 50 * y}, 1);
  const auto at = places.accessor<double, 2>();
  std::string text;
  for (int64_t i = 0; i < at.size(0); ++i) text += astern::str(at[i][0], ',', at[i][1], ' ');
  return text;
}

bool plot(const Process& process, const Tensor& x, const Tensor& y, const char* path) {
  const astern::NoGradGuard no_grad;
  const Tensor grid = astern::linspace(-1.25 * kReach, 1.25 * kReach, 400).unsqueeze(1);
  const Tensor lower = process.factor(x), across = process.covariance(x, grid);
  const Tensor mean = across.t().mm(astern::cholesky_solve(y, lower));
  const Tensor explained = astern::linalg_solve_triangular(lower, across, /*upper=*/false).square().sum(0).unsqueeze(1);
  const Tensor margin = 2 * ((2 * process.log_amplitude).exp() - explained).clamp_min(0).sqrt();
  std::printf("mean error among the samples: %.3f\n",
              (mean - curve(grid)).masked_select(grid.abs() < kReach).abs().mean().item<double>());

  std::ofstream file(path);
  file << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 800 400' style='background:white'>\n"
       << "<marker id='dot' overflow='visible'><circle r='1.5' fill='#444'/></marker>\n"
       << "<polygon fill='#cfe0f5' points='" << points(grid, mean + margin)
       << points(grid.flip(0), (mean - margin).flip(0)) << "'/>\n"
       << "<polyline fill='none' style='marker:url(#dot)' points='" << points(x, y) << "'/>\n"
       << "<polyline fill='none' stroke='#1f5fbf' stroke-width='2' points='" << points(grid, mean) << "'/>\n</svg>\n";
  return !file.flush().fail();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view text = argc > 2 ? argv[2] : "200";
  int count = 0;
  if (argc < 2 || argc > 3 || std::from_chars(text.begin(), text.end(), count).ptr != text.end() || count < 1) {
    std::fprintf(stderr, "usage: gaussian_process PLOT.svg [SAMPLES]\n");
    return 2;
  }
  astern::set_default_dtype(astern::kFloat64);
  const Tensor x = kReach * (2 * astern::rand({count, 1}) - 1), y = curve(x) + kNoise * astern::randn({count, 1});
  Process process;
  fit(process, x, y);
  if (plot(process, x, y, argv[1])) return 0;
  std::perror(argv[1]);
  return 1;
}
