#include "ops/common/autocast.h"

#include <algorithm>
#include <unordered_map>

#include "core/dtypes.h"

namespace astern::ops {
namespace {

enum class Policy : uint8_t { kAsGiven, kNarrow, kWide, kWidest };
struct Policies {
  Policy cpu, gpu;
};

// LibTorch's lists, for the ops that astern has. An op that is composed of listed ones needs no entry.
std::unordered_map<std::string_view, Policies> make_lists() {
  using enum Policy;
  std::unordered_map<std::string_view, Policies> all;
  const auto add = [&](Policies policies, std::initializer_list<std::string_view> ops) {
    for (const std::string_view op : ops) all.emplace(op, policies);
  };
  // clang-format off
  add({.cpu = kNarrow, .gpu = kNarrow}, {
      "addbmm", "addmm", "attention", "baddbmm", "bmm", "conv1d", "conv2d", "conv3d", "conv_transpose1d",
      "conv_transpose2d", "conv_transpose3d", "linear", "lstm", "matmul", "mm", "prelu",
      "scaled_dot_product_attention"});
  add({.cpu = kAsGiven, .gpu = kNarrow}, {"addmv", "addr", "convolution", "einsum", "mv", "rnn"});
  add({.cpu = kWide, .gpu = kWide}, {
      "binary_cross_entropy", "binary_cross_entropy_with_logits", "cdist", "cosine_embedding_loss",
      "cross_entropy_loss", "hinge_embedding_loss", "huber_loss", "kl_div", "l1_loss", "margin_ranking_loss",
      "mse_loss", "multi_margin_loss", "nll_loss", "poisson_nll_loss", "prod", "smooth_l1_loss", "soft_margin_loss",
      "triplet_margin_loss",
      // LibTorch lists these for the CPU alone, but they take no narrow dtype anywhere.
      "cholesky_inverse", "cholesky_solve", "ctc_loss", "fft", "linalg_cholesky_ex", "linalg_cond", "linalg_eigh",
      "linalg_eigvalsh", "linalg_inv_ex", "linalg_lstsq", "linalg_matrix_rank", "linalg_qr", "linalg_solve",
      "linalg_svd", "linalg_svdvals", "lu_solve", "pinverse", "polar", "quantile", "stft", "triangular_solve",
      "view_as_complex"});
  add({.cpu = kWide, .gpu = kAsGiven}, {
      "adaptive_avg_pool3d", "avg_pool3d", "max_pool3d", "max_unpool2d", "max_unpool3d", "reflection_pad1d",
      "reflection_pad2d", "replication_pad1d", "replication_pad2d", "replication_pad3d", "trace"});
  add({.cpu = kAsGiven, .gpu = kWide}, {
      "acos", "asin", "cosh", "cosine_similarity", "cumprod", "cumsum", "dist", "erfinv", "exp", "expm1",
      "group_norm", "layer_norm", "linalg_matrix_norm", "linalg_vector_norm", "log", "log10", "log1p", "log2",
      "log_softmax", "logsumexp", "norm", "pow", "reciprocal", "rms_norm", "rsqrt", "sinh", "softmax", "softplus",
      "sum", "tan", "upsample"});
  add({.cpu = kWide, .gpu = kWidest}, {"grid_sampler"});
  add({.cpu = kWidest, .gpu = kAsGiven}, {"index_copy"});
  add({.cpu = kAsGiven, .gpu = kWidest}, {"bilinear", "cross", "dot", "index_put", "scatter_add", "tensordot"});
  // clang-format on
  return all;
}

}  // namespace

void Caster::choose(std::string_view op, ArrayRef<const Tensor*> operands) {
  static const auto& lists = *new auto(make_lists());
  is_on_gpu_ = std::ranges::any_of(operands, [](const Tensor* x) { return x->defined() && x->is_cuda(); });
  const detail::AutocastModes& modes = engine::thread_state().autocast;
  const auto [is_enabled, narrow] = is_on_gpu_ ? modes.gpu : modes.cpu;
  const auto found = lists.find(op);
  if (!is_enabled || found == lists.end()) return;
  const Policy policy = is_on_gpu_ ? found->second.gpu : found->second.cpu;
  if (policy == Policy::kAsGiven) return;
  dtype_ = policy == Policy::kWide ? kFloat32 : narrow;
  for (const Tensor* x : operands) {
    if (policy == Policy::kWidest && converts(*x)) dtype_ = promote_types(dtype_, x->dtype());
  }
  inside_.emplace();
}

bool Caster::converts(const Tensor& x) const {
  return x.defined() && wide(x.dtype()) == kFloat32 && x.is_cuda() == is_on_gpu_;
}

Tensor Caster::operator()(const Tensor& x) const {
  if (!converts(x)) return x;
  return is_narrow(dtype_) ? engine::narrow_copy(x, dtype_) : x.to(dtype_);
}

std::vector<Tensor> Caster::operator()(TensorList tensors) const {
  std::vector<Tensor> converted;
  for (const Tensor& x : tensors) converted.push_back((*this)(x));
  return converted;
}

}  // namespace astern::ops
