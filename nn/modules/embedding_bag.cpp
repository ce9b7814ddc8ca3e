#include "astern/nn/modules/embedding_bag.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ostream>

#include "astern/nn/modules/embedding.h"
#include "core/checked.h"
#include "engine/access.h"
#include "nn/host_values.h"
#include "nn/modules/embedding_table.h"

namespace astern::nn {
namespace {

constexpr std::string_view kOp = "embedding_bag";

// The assignment of indices to bags. Indices past the last bag's end belong to no bag.
struct Bags {
  int64_t count;
  int64_t longest;
  Tensor owners;  // Each index's bag.
  Tensor places;  // Each index's position within its bag.
};

Bags equal_bags(int64_t count, int64_t length, Device device) {
  return {count, length, arange(count, device).repeat_interleave(length), arange(length, device).repeat({count})};
}

Bags bags_at(const Tensor& offsets, int64_t total, bool include_last_offset, Device device) {
  std::vector<int64_t> bounds = read_integers(kOp, "offsets", offsets);
  if (!include_last_offset) bounds.push_back(bounds.empty() ? 0 : total);
  if (offsets.is_floating_point() || bounds.empty() || bounds[0] != 0 || bounds.back() > total ||
      !std::ranges::is_sorted(bounds)) {
    fail("{}: the offsets must be integers that start at 0, never fall, and stay within the {} indices", kOp, total);
  }
  std::vector<int64_t> owners = host_list<int64_t>(kOp, bounds.back()), places = host_list<int64_t>(kOp, bounds.back());
  int64_t longest = 0;
  for (int64_t bag = 0; bag + 1 < std::ssize(bounds); ++bag) {
    const int64_t length = bounds[bag + 1] - bounds[bag];
    longest = std::max(longest, length);
    std::fill_n(owners.begin() + bounds[bag], length, bag);
    std::iota(places.begin() + bounds[bag], places.begin() + bounds[bag + 1], int64_t{0});
  }
  const TensorOptions options = dtype(kInt64).device(device);
  return {std::ssize(bounds) - 1, longest, tensor(owners, options), tensor(places, options)};
}

Bags bags_of(const Tensor& input, const functional::EmbeddingBagFuncOptions& options) {
  const int64_t rank = engine::array_of(input, kOp).dim();
  const bool has_offsets = options.offsets().defined();
  if (rank != (has_offsets ? 1 : 2)) {
    fail("{}: expected a vector with offsets or a matrix without, but got shape {} {}", kOp, input.sizes(),
         has_offsets ? "with them" : "and none");
  }
  if (has_offsets) return bags_at(options.offsets(), input.numel(), options.include_last_offset(), input.device());
  if (options.include_last_offset()) fail("{}: include_last_offset needs offsets, but the input is a matrix", kOp);
  return equal_bags(input.size(0), input.size(1), input.device());
}

// `is_present` and `counts` are columns, with an element for each row and for each bag.
Tensor largest_of_each(const Bags& bags, const Tensor& rows, const Tensor& is_present, const Tensor& counts) {
  constexpr double lowest = -std::numeric_limits<double>::infinity();
  const int64_t length = std::max<int64_t>(bags.longest, 1);
  const Tensor padded = full({bags.count * length, rows.size(1)}, lowest, rows.options())
                            .index_copy(0, bags.owners * length + bags.places, where(is_present, rows, lowest));
  return where(counts > 0, std::get<0>(padded.view({bags.count, length, rows.size(1)}).max(1)), 0);
}

void check_mode(const Tensor& input, const Tensor& weight, const functional::EmbeddingBagFuncOptions& options) {
  if (std::holds_alternative<enumtype::kMax>(options.mode()) && options.scale_grad_by_freq()) {
    fail("{}: scale_grad_by_freq does not apply to kMax", kOp);
  }
  const Tensor& factors = options.per_sample_weights();
  if (!factors.defined()) return;
  if (!std::holds_alternative<enumtype::kSum>(options.mode())) {
    fail("{}: per_sample_weights need kSum, but the mode is {}", kOp, enumtype::get_enum_name(options.mode()));
  }
  if (factors.sizes() != input.sizes() || factors.dtype() != weight.dtype()) {
    fail("{}: per_sample_weights must be {} of shape {}, but are {} of shape {}", kOp, weight.dtype(), input.sizes(),
         factors.dtype(), factors.sizes());
  }
}

}  // namespace

Tensor functional::embedding_bag(const Tensor& input, const Tensor& weight, const EmbeddingBagFuncOptions& options) {
  const IntArrayRef sizes = table::sizes_of(kOp, weight);
  const int64_t padding = table::padding_row(kOp, options.padding_idx(), sizes[0]).value_or(-1);
  const Bags bags = bags_of(input, options);
  check_mode(input, weight, options);

  const auto column = [&](const Tensor& x) { return x.flatten().narrow(0, 0, bags.owners.numel()).unsqueeze(1); };
  const auto sum_of_each = [&](const Tensor& x) -> Tensor {
    if (input.dim() == 2) return x.unflatten(0, input.sizes()).sum(1);
    return zeros({bags.count, x.size(1)}, x.options()).index_add_(0, bags.owners, x);
  };
  const Tensor indices = column(input);
  const Tensor is_present = indices != padding;
  Tensor rows = functional::embedding(indices.squeeze(1), weight, table::with_look_up(EmbeddingFuncOptions(), options));
  if (options.per_sample_weights().defined()) rows = rows * column(options.per_sample_weights());
  if (std::holds_alternative<enumtype::kMax>(options.mode())) {
    return largest_of_each(bags, rows, is_present, sum_of_each(is_present.to(kInt64)));
  }
  Tensor sums = sum_of_each(options.padding_idx() ? where(is_present, rows, 0) : rows);
  if (std::holds_alternative<enumtype::kSum>(options.mode())) return sums;
  return sums / sum_of_each(is_present.to(kInt64)).clamp_min(1);
}

EmbeddingBagImpl::EmbeddingBagImpl(EmbeddingBagOptions options) : options(std::move(options)) {
  EmbeddingBagImpl::reset();
}

void EmbeddingBagImpl::reset() { weight = table::register_weight("EmbeddingBag", *this, options, weight); }

void EmbeddingBagImpl::reset_parameters() { table::draw(weight, options.padding_idx()); }

Tensor EmbeddingBagImpl::forward(const Tensor& input, const Tensor& offsets, const Tensor& per_sample_weights) {
  if (detail::owes_hooks(*this)) return detail::call_with_hooks(*this, input, offsets, per_sample_weights);
  return functional::embedding_bag(input, weight,
                                   table::with_look_up(functional::EmbeddingBagFuncOptions(), options)
                                       .offsets(offsets)
                                       .per_sample_weights(per_sample_weights)
                                       .mode(options.mode())
                                       .include_last_offset(options.include_last_offset()));
}

void EmbeddingBagImpl::pretty_print(std::ostream& out) const {
  out << fmt::format("torch::nn::EmbeddingBag(num_embeddings={}, embedding_dim={}{}", options.num_embeddings(),
                     options.embedding_dim(), table::describe_scaling(options));
  if (!std::holds_alternative<enumtype::kMean>(options.mode())) {
    out << ", mode=" << enumtype::get_enum_name(options.mode());
  }
  if (options.include_last_offset()) out << ", include_last_offset=true";
  out << table::describe_padding(options.padding_idx()) << ')';
}

EmbeddingBag EmbeddingBag::from_pretrained(const Tensor& embeddings, const EmbeddingBagFromPretrainedOptions& options) {
  const IntArrayRef sizes = table::sizes_of("EmbeddingBag::from_pretrained", embeddings);
  return table::pretrained<EmbeddingBag>(
      EmbeddingBagOptions(sizes[0], sizes[1]).mode(options.mode()).include_last_offset(options.include_last_offset()),
      embeddings, options);
}

}  // namespace astern::nn
