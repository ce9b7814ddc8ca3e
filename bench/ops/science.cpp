#include "bench/ops/ops.h"

namespace single_ops {

using std::get;

// clang-format off
Ops science_ops() {
  return {
      OP(torch::linalg_cholesky(square)),
      OP(torch::cholesky_solve(square, square)),
      OP(torch::linalg_solve_triangular(square, square, false)),
      OP(torch::linalg_solve(square, square.select(1, 0).square())),
      OP(torch::linalg_solve(many, many.select(2, 0).square())),
      OP(square.inverse()),
      OP(many.inverse()),
      OP(many.det()),
      OP(get<1>(square.slogdet())),
      OP(get<0>(torch::linalg_lu_factor(square))),
      OP(get<1>(torch::linalg_qr(square))),
      OP(get<0>(torch::linalg_eigh(square))),
      OP(get<1>(torch::linalg_svd(square))),
      OP(torch::linalg_svdvals(square)),
      OP(torch::linalg_pinv(square)),
      OP(get<0>(torch::linalg_lstsq(square, square.select(1, 0).square()))),
      OP(square.matrix_exp()),
      OP(many.matrix_exp()),
      OP(torch::view_as_real(torch::fft::rfft(x))),
      OP(torch::view_as_real(torch::fft::fft(x, 1024))),
      OP(torch::fft::irfft2(torch::fft::rfft2(images))),
      OP(torch::stft(x.flatten(), columns / 3 * 2, {}, {}, {}, true, "reflect", false, true, true).abs()),
      OP(torch::view_as_real(torch::complex(x, y) * torch::complex(y, z))),
      OP(torch::grid_sampler(images, images.detach().narrow(1, 0, 2).permute({0, 2, 3, 1}) / 2, 0, 0, false)),
      OP(torch::affine_grid_generator(many.narrow(0, 0, 4).narrow(1, 0, 2), {4, 1, rows / 4, columns / 2}, false)),
      OP(torch::ctc_loss(images[0].log_softmax(2), label.narrow(0, 0, 1).expand({images.size(2), 2}) * 0 + 1, Sizes(images.size(2), images.size(1)), Sizes(images.size(2), 2))),
      OP(get<0>(torch::unique_dim(index.narrow(1, 0, 3), 0))),
      OP(torch::isin(index, label)),
      OP(torch::special::erfcx(x)),
      OP(torch::special::log_ndtr(x)),
      OP(torch::special::ndtri(p)),
      OP(torch::special::sinc(x)),
      OP(torch::trapezoid(x)),
      OP(torch::cov(weight)),
      OP(torch::hann_window(columns)),
  };
}
// clang-format on

}  // namespace single_ops
