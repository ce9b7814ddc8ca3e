// The library's own ops. Arguments are kept where the result is finite; scalars and indices are data.
#include "test/tracing/random_statements.h"

namespace astern::test {
namespace {

using X = const Tensor&;

int64_t dim_of(Scene& s, X x) { return s.attribute("dim", x.dim()); }

Tensor operand(Scene& s, IntArrayRef sizes, Dtype dtype) {
  const Tensor tensor = s.like(sizes, dtype);
  if (!s.one_in(3) && !tensor.requires_grad()) tensor.requires_grad_(), s.note("requires_grad_");
  return tensor;
}

Tensor twin_of(Scene& s, X x) { return operand(s, x.sizes(), x.dtype()); }

// Something that broadcasts to `x`.
Tensor partner(Scene& s, X x) {
  std::vector<int64_t> sizes = x.sizes().slice(s.one_in(3) ? s.pick(x.dim() + 1) : 0).vec();
  for (int64_t& size : sizes) size = s.one_in(6) ? 1 : size;
  return operand(s, sizes, s.pick_dtype());
}

Tensor some_view(Scene& s, X x) {
  if (x.dim() == 0) return x.unsqueeze(0);
  const int64_t dim = dim_of(s, x);
  switch (s.attribute("view", 4)) {
    case 0: return x.select(dim, s.attribute("index", x.size(dim)));
    case 1: return x.slice(dim, s.attribute("start", x.size(dim)));
    case 2: return x.slice(dim, 0, nullopt, 2);
    default: return x.transpose(0, dim);
  }
}

// What an in-place op changes: mostly something that it may, and often a view whose base lives on.
Tensor target(Scene& s, X x) {
  Tensor base = x;
  if (!s.is_reckless() || s.one_in(2)) s.hold(base = x.clone());
  if (s.one_in(3)) s.hold(some_view(s, base));
  return s.one_in(2) ? some_view(s, base) : base;
}

// Keeps some of the parts, so that the others get no gradient.
Tensor some_of(Scene& s, const variable_list& parts) {
  for (const Tensor& part : parts) {
    if (s.one_in(3)) s.hold(part);
  }
  return parts.empty() ? Tensor() : parts[s.attribute("part", std::ssize(parts))];
}

Tensor matrix_after(Scene& s, X x) { return operand(s, {x.size(-1), 1 + s.pick(4)}, x.dtype()); }
Tensor row_indices(Scene& s, X x) { return s.indices({1 + s.pick(4)}, x.size(0)); }

struct Op {
  const char* name;
  int64_t least_rank;
  Tensor (*apply)(Scene& s, X x);
};

// clang-format off
const Op kOps[] = {
    {"tanh", 0, [](Scene&, X x) { return x.tanh(); }},
    {"sigmoid", 0, [](Scene&, X x) { return x.sigmoid(); }},
    {"sin", 0, [](Scene& s, X x) { return s.spans_devices() ? x.cpu().sin().to(x.device()) : x.sin(); }},
    {"relu", 0, [](Scene&, X x) { return x.relu(); }},
    {"neg", 0, [](Scene& s, X x) { return s.spans_devices() ? (-x.cpu()).cuda() : -x; }},
    {"gelu", 0, [](Scene& s, X x) { return gelu(x, s.flag("tanh", 2) ? "tanh" : "none"); }},
    {"leaky_relu", 0, [](Scene& s, X x) { return leaky_relu(x, s.real()); }},
    {"clamp", 0, [](Scene& s, X x) { return x.clamp(s.real() - 1.5, 1); }},
    {"pow", 0, [](Scene& s, X x) { return x.sigmoid().pow(s.attribute("exponent", 4)); }},
    {"dropout", 0, [](Scene& s, X x) { return dropout(x, 0.3 + s.real() / 10, true); }},
    {"scale", 0, [](Scene& s, X x) { return x * s.real(); }},
    {"to", 0, [](Scene& s, X x) { return x.to(s.pick_dtype()); }},
    {"clone", 0, [](Scene&, X x) { return x.clone(); }},
    {"detach", 0, [](Scene&, X x) { return x + x.detach(); }},

    {"add", 0, [](Scene& s, X x) { return x + partner(s, x); }},
    {"add same shape", 0, [](Scene& s, X x) { return x + twin_of(s, x); }},
    {"sub", 0, [](Scene& s, X x) { return partner(s, x).sub(x, s.real()); }},
    {"mul", 0, [](Scene& s, X x) { return x * partner(s, x); }},
    {"mul same shape", 0, [](Scene& s, X x) { return twin_of(s, x) * x; }},
    {"square", 0, [](Scene&, X x) { return x * x; }},
    {"div", 0, [](Scene& s, X x) { return x / (partner(s, x).square() + 1); }},
    {"where", 0, [](Scene& s, X x) { return where(s.indices(x.sizes(), 2) == 0, x, partner(s, x)); }},
    {"lerp", 0, [](Scene& s, X x) { return lerp(x, twin_of(s, x), s.real()); }},
    {"addcmul", 0, [](Scene& s, X x) { return x.addcmul(x, partner(s, x), s.real()); }},

    {"view", 0, some_view},
    {"unsqueeze", 0, [](Scene& s, X x) { return x.unsqueeze(s.attribute("dim", x.dim() + 1)); }},
    {"flatten", 0, [](Scene&, X x) { return x.flatten(); }},
    {"expand", 0, [](Scene&, X x) { return x.flatten().unsqueeze(0).expand({2, -1}); }},
    {"diagonal", 2, [](Scene& s, X x) { return x.diagonal(s.attribute("offset", 2)); }},
    {"unfold", 1, [](Scene&, X x) { return x.unfold(0, std::min<int64_t>(x.size(0), 2), 1); }},
    {"chunk", 1, [](Scene& s, X x) { return some_of(s, x.chunk(3, dim_of(s, x))); }},
    {"unbind", 1, [](Scene& s, X x) { return some_of(s, x.unbind(dim_of(s, x))); }},

    {"add_", 0, [](Scene& s, X x) { X t = target(s, x); return Tensor(t.add_(partner(s, t), s.real())); }},
    {"mul_", 0, [](Scene& s, X x) { X t = target(s, x); return Tensor(t.mul_(partner(s, t))); }},
    {"copy_", 0, [](Scene& s, X x) { X t = target(s, x); return Tensor(t.copy_(partner(s, t))); }},
    {"tanh_", 0, [](Scene& s, X x) { return Tensor(target(s, x).tanh_()); }},
    {"fill_", 0, [](Scene& s, X x) { return Tensor(target(s, x).fill_(s.real())); }},

    {"sum", 0, [](Scene&, X x) { return x.sum(); }},
    {"sum along", 1, [](Scene& s, X x) { const int64_t dim = dim_of(s, x); return x.sum(dim, s.flag("keepdim", 2)); }},
    {"mean", 1, [](Scene& s, X x) { return x.mean(dim_of(s, x)); }},
    {"max", 1, [](Scene& s, X x) { return std::get<0>(x.max(dim_of(s, x))); }},
    {"var", 1, [](Scene& s, X x) { return x.var(dim_of(s, x), false); }},
    {"logsumexp", 1, [](Scene& s, X x) { return x.logsumexp(dim_of(s, x)); }},
    {"softmax", 1, [](Scene& s, X x) { return x.softmax(dim_of(s, x)); }},
    {"cross_entropy", 1, [](Scene& s, X x) {
       return cross_entropy_loss(x.flatten().unsqueeze(0), s.indices({1}, x.numel())); }},

    {"matmul", 1, [](Scene& s, X x) { return x.matmul(matrix_after(s, x)); }},
    {"gram", 2, [](Scene&, X x) { return x.tanh().matmul(x.mT()); }},
    {"linear", 1, [](Scene& s, X x) { X w = matrix_after(s, x).t(); return linear(x, w, operand(s, {w.size(0)}, x.dtype())); }},

    {"index_select", 1, [](Scene& s, X x) { return x.index_select(0, row_indices(s, x)); }},
    {"index", 1, [](Scene& s, X x) { return x.index({row_indices(s, x)}); }},
    {"index_put", 1, [](Scene& s, X x) { return x.index_put({row_indices(s, x)}, x.sum(0), true); }},
    {"gather", 1, [](Scene& s, X x) { return x.gather(-1, s.indices(x.sizes(), x.size(-1))); }},
    {"scatter_add", 1, [](Scene& s, X x) { return x.scatter_add(0, s.indices(x.sizes(), x.size(0)), twin_of(s, x)); }},
    {"cat", 1, [](Scene& s, X x) { X y = twin_of(s, x); return cat({x, y}, dim_of(s, x)); }},
    {"stack", 0, [](Scene& s, X x) { return stack({twin_of(s, x), x}); }},
    {"flip", 1, [](Scene& s, X x) { return x.flip(dim_of(s, x)); }},
    {"roll", 1, [](Scene& s, X x) { return x.roll(s.attribute("shift", 3), 0); }},
    {"tril", 2, [](Scene& s, X x) { return x.tril(s.attribute("diagonal", 2)); }},
};
// clang-format on

}  // namespace

Tensor differentiable_operand(Scene& scene) {
  constexpr int64_t kMostElements = 200;
  Tensor x = scene.existing([](X t) { return t.requires_grad() && t.numel() <= kMostElements && t.dim() < 5; });
  if (x.defined()) return x;
  const std::vector<int64_t> sizes = scene.pick_shape();
  x = scene.fresh(sizes, scene.pick_dtype()).requires_grad_();
  scene.note("requires_grad_");
  return x;
}

void random_op(Scene& scene) {
  const Op& op = scene.row_of(kOps);
  Tensor x = differentiable_operand(scene);
  while (x.dim() < op.least_rank) x = x.unsqueeze(0);
  const Tensor result = op.apply(scene, x);
  scene.note("->");
  if (result.defined()) scene.hold(result);
}

}  // namespace astern::test
