// Single eager calls, one or more for each op of the tests' op tables. They build against either library.
#pragma once

#include <vector>

#include "bench/workloads/library.h"

namespace single_ops {

namespace F = torch::nn::functional;
using torch::Tensor;
using Sizes = std::vector<int64_t>;

/// Unless a comment says otherwise, a tensor is a floating matrix of `rows` by `columns`. Both numbers are even.
struct Inputs {
  int64_t rows, columns;
  Tensor x, y, z;     // Between -2 and 2.
  Tensor p, q;        // Between 0 and 1.
  Tensor row;         // One row.
  Tensor weight;      // [64, columns], or [4, columns] if the others are tiny.
  Tensor mask, sign;  // Bools; and 1 or -1, with no gradient.
  Tensor index;       // Numbers of columns.
  Tensor label;       // One such for each row.
  Tensor picks;       // A vector of `rows` numbers of rows.
  Tensor order;       // The same, with none twice.
  Tensor images;      // [batch, channels, side, side], with about as many elements.
  Tensor gain;        // One for each channel.
  Tensor filters;     // [channels, channels, 3, 3].
  Tensor square;      // Positive definite, with a side of 400, or 4 if the others are tiny.
  Tensor many;        // [100000, 3, 3] or [4, 3, 3], none near singular.
};

struct Op {
  const char* call;
  Tensor (*run)(const Inputs& inputs);
};
using Ops = std::vector<Op>;

/// An op is named by its call, which is written in the names of `Inputs`.
#define OP(...)                                                                                                        \
  Op {                                                                                                                 \
    #__VA_ARGS__, [](const Inputs& inputs) -> Tensor {                                                                 \
      [[maybe_unused]] const auto& [rows, columns, x, y, z, p, q, row, weight, mask, sign, index, label, picks, order, \
                                    images, gain, filters, square, many] = inputs;                                     \
      return __VA_ARGS__;                                                                                              \
    }                                                                                                                  \
  }

Ops pointwise_ops();
Ops structural_ops();
Ops layer_ops();
Ops science_ops();
/// The two libraries draw different numbers.
Ops random_ops();

}  // namespace single_ops
