// What `MultiheadAttention` computes.
#include <cmath>
#include <utility>

#include "astern/nn/modules/attention.h"
#include "core/check.h"
#include "ops/attention/attention_core.h"
#include "ops/common/autocast.h"
#include "ops/common/promotion.h"

namespace astern::nn::functional {
namespace {

using Options = MultiheadAttentionForwardFuncOptions;

constexpr std::string_view kOp = "multi_head_attention_forward";

void check_arguments(const Tensor& query, const Tensor& key, const Tensor& value, const Options& options) {
  const int64_t width = options.embed_dim_to_check(), heads = options.num_heads();
  if (width < 1 || heads < 1 || width % heads != 0) {
    fail("{}: cannot divide an embed_dim of {} into {} heads", kOp, width, heads);
  }
  for (const Tensor* x : {&query, &key, &value}) ops::check_floating(kOp, *x);
  if (query.dim() != 3 || key.dim() != 3 || value.dim() != 3 || query.size(2) != width ||
      key.size(1) != query.size(1) || key.sizes().slice(0, 2) != value.sizes().slice(0, 2)) {
    fail("{}: expected [targets, batch, {}] and twice [sources, batch, features], but got {}, {} and {}", kOp, width,
         query.sizes(), key.sizes(), value.sizes());
  }
  if (options.bias_k().defined() != options.bias_v().defined()) fail("{}: bias_k and bias_v go together", kOp);
  if (options.bias_k().defined() && (options.static_k().defined() || options.static_v().defined())) {
    fail("{}: bias_k and bias_v cannot be added to static_k or static_v", kOp);
  }
}

const Tensor& checked(std::string_view role, const Tensor& tensor, IntArrayRef sizes, Dtype dtype) {
  if (engine::array_of(tensor, kOp).sizes() != sizes || !ops::can_be_multiplied(tensor, dtype)) {
    fail("{}: {} must be {} of shape {}, but is {} of shape {}", kOp, role, dtype, sizes, tensor.dtype(),
         tensor.sizes());
  }
  return tensor;
}

// The projected query, key and value. Consecutive inputs that are the same tensor share one matrix product.
std::vector<Tensor> project(const Tensor& query, const Tensor& key, const Tensor& value, const Options& options) {
  const int64_t width = options.embed_dim_to_check();
  const Dtype dtype = query.dtype();
  std::vector<Tensor> inputs{query, key, value}, weights;
  Dims rows(3, width);
  const auto cut = [&](const Tensor& whole) {
    if (!whole.defined()) return std::vector<Tensor>(rows.size());
    return rows.size() == 1 ? std::vector{whole} : whole.split_with_sizes(rows);
  };
  if (options.use_separate_proj_weight()) {
    weights = {checked("q_proj_weight", options.q_proj_weight(), {width, width}, dtype),
               checked("k_proj_weight", options.k_proj_weight(), {width, key.size(2)}, dtype),
               checked("v_proj_weight", options.v_proj_weight(), {width, value.size(2)}, dtype)};
  } else {
    for (int i = 2; i > 0; --i) {
      if (!inputs[i].is_same(inputs[i - 1])) continue;
      rows[i - 1] += rows[i];
      rows.erase_at(i);
      inputs.erase(inputs.begin() + i);
    }
    weights = cut(checked("in_proj_weight", options.in_proj_weight(), {3 * width, width}, dtype));
  }
  if (options.in_proj_bias().defined()) checked("in_proj_bias", options.in_proj_bias(), {3 * width}, dtype);
  const std::vector<Tensor> biases = cut(options.in_proj_bias());
  std::vector<Tensor> projected;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor whole = linear(inputs[i].contiguous(), weights[i], biases[i]);
    for (const Tensor& part : rows[i] == width ? std::vector{whole} : whole.split(width, 2)) projected.push_back(part);
  }
  return projected;
}

// A view of `[steps, batch, width]` as `[batch, heads, steps, width / heads]`.
Tensor by_head(const Tensor& x, int64_t heads) {
  return x.unflatten(2, {heads, x.size(2) / heads}).permute({1, 2, 0, 3});
}

// The keys or the values by head, from `fixed` if that is defined, and with the sources that the options append.
Tensor sources_from(const Tensor& projected, const Tensor& fixed, const Tensor& learnt, int64_t count,
                    const Options& options) {
  const int64_t batch = projected.size(1), heads = options.num_heads(), width = projected.size(2);
  const Dtype dtype = projected.dtype();
  std::vector<Tensor> parts;
  if (fixed.defined()) {
    checked("static_k or static_v", fixed, {batch * heads, count, width / heads}, dtype);
    parts.push_back(fixed.unflatten(0, {batch, heads}));
  } else {
    parts.push_back(by_head(checked("the projected value", projected, {count, batch, width}, dtype), heads));
  }
  if (learnt.defined()) {
    parts.push_back(
        by_head(checked("bias_k or bias_v", learnt, {1, 1, width}, dtype).expand({1, batch, width}), heads));
  }
  if (options.add_zero_attn()) parts.push_back(zeros({batch, heads, 1, width / heads}, projected.options()));
  return parts.size() == 1 ? parts[0] : cat(parts, 2);
}

// The masks cover `count` sources, and are widened to let through the `appended` ones.
ops::ScoreOptions scoring_for(const Tensor& query, int64_t count, int64_t appended, const Options& options) {
  const int64_t targets = query.size(0), batch = query.size(1), heads = options.num_heads();
  const int64_t head_dim = query.size(2) / heads;
  const auto widened = [&](const Tensor& mask) { return appended == 0 ? mask : constant_pad_nd(mask, {0, appended}); };
  ops::ScoreOptions scoring{.scale = 1 / std::sqrt(head_dim), .dropout = options.training() ? options.dropout_p() : 0};
  if (const Tensor& mask = options.attn_mask(); mask.defined()) {
    if (!broadcasts_to(mask.sizes(), {batch * heads, targets, count})) {
      fail("{}: attn_mask must have shape [{}, {}] or [{}, {}, {}], but has {}", kOp, targets, count, batch * heads,
           targets, count, mask.sizes());
    }
    const bool is_by_head = mask.dim() == 3 && mask.size(0) != 1;
    const Tensor term = ops::converted_mask(mask, query.dtype());
    scoring.mask = widened(is_by_head ? term.unflatten(0, {batch, heads}).expand({batch, heads, targets, count})
                                      : term.expand({1, targets, count}));
  }
  if (const Tensor& mask = options.key_padding_mask(); mask.defined()) {
    scoring.hidden = widened(checked("key_padding_mask", mask, {batch, count}, kBool)).unsqueeze(1).unsqueeze(1);
  }
  return scoring;
}

}  // namespace

Options::MultiheadAttentionForwardFuncOptions(int64_t embed_dim_to_check, int64_t num_heads, Tensor in_proj_weight,
                                              Tensor in_proj_bias, Tensor bias_k, Tensor bias_v, bool add_zero_attn,
                                              double dropout_p, Tensor out_proj_weight, Tensor out_proj_bias)
    : embed_dim_to_check_(embed_dim_to_check),
      num_heads_(num_heads),
      in_proj_weight_(std::move(in_proj_weight)),
      in_proj_bias_(std::move(in_proj_bias)),
      bias_k_(std::move(bias_k)),
      bias_v_(std::move(bias_v)),
      add_zero_attn_(add_zero_attn),
      dropout_p_(dropout_p),
      out_proj_weight_(std::move(out_proj_weight)),
      out_proj_bias_(std::move(out_proj_bias)) {}

std::tuple<Tensor, Tensor> multi_head_attention_forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                        const Options& options) {
  check_arguments(query, key, value, options);
  const std::vector<Tensor> projected = project(query, key, value, options);
  const Tensor& static_k = options.static_k();
  const int64_t count = static_k.defined() && static_k.dim() == 3 ? static_k.size(1) : key.size(0);
  const Tensor keys = sources_from(projected[1], static_k, options.bias_k(), count, options);
  const Tensor values = sources_from(projected[2], options.static_v(), options.bias_v(), count, options);
  const ops::AttentionInputs inputs{by_head(projected[0], options.num_heads()), keys, values};
  const ops::ScoreOptions scoring = scoring_for(query, count, keys.size(2) - count, options);
  const auto joined = [&](const Tensor& mixed) {
    return linear(mixed.permute({2, 0, 1, 3}).contiguous().flatten(2), options.out_proj_weight(),
                  options.out_proj_bias());
  };
  if (!options.need_weights()) {
    const Layout steps_first = Layout::ordered_like(inputs.query.sizes(), IntArrayRef{3, 2, 4, 1});
    return {joined(ops::attend(inputs, scoring, steps_first)), Tensor()};
  }
  const auto [mixed, weights] = ops::attend_with_weights(inputs, scoring);
  return {joined(mixed), options.average_attn_weights() ? weights.mean(1) : weights};
}

}  // namespace astern::nn::functional
