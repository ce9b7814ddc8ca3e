#pragma once

#include "kernels/backend.h"

namespace astern::kernels::test {

struct Shape {
  const char* name;
  int64_t batch, groups, inputs, outputs;
  Dims input, kernel, output;
  conv::Geometry geometry;
};

inline Convolution contiguous(const Shape& shape, Dtype dtype, conv::Role result) {
  const auto layout = [](Dims sizes, const Dims& spatial) {
    sizes.append(spatial);
    return Layout::contiguous(sizes);
  };
  return {dtype,
          result,
          {layout({shape.batch, shape.groups, shape.inputs}, shape.input),
           layout({shape.groups, shape.outputs, shape.inputs}, shape.kernel),
           layout({shape.batch, shape.groups, shape.outputs}, shape.output)},
          shape.geometry};
}

}  // namespace astern::kernels::test
