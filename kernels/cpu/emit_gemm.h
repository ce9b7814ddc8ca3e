// The generated code of matrix products. It works on a panel: a few vectors' width of b's columns, and of c's.
#pragma once

#include "kernels/cpu/gemm.h"

namespace astern::kernels::cpu {

/// `c = addend + scale * (earlier + a b)`, where b has `a.columns` dense rows as wide as c's.
struct PanelProduct {
  Matrix a;
  const char* b;
  int64_t b_stride;  // All strides here are in elements.
  Matrix c;
  const char* earlier;  // The sum of the earlier parts of the depth, or null.
  int64_t earlier_stride;
  const char* addend;  // If null, both the addend and the scale are left out.
  int64_t addend_stride;
  const void* scale;
};

/// The width of the panels for which a function is generated.
struct PanelShape {
  int lanes, vectors;
  bool is_ragged;  // Whether the last vector may be partly empty.
};

/// Emits a function that takes a `PanelProduct`. `registers` counts the machine's vector registers.
void emit_panel_product(const ir::Function& function, Dtype dtype, PanelShape shape, int registers);

/// Emits a function that takes a `PanelProduct` in which `a` is one dense row, and `b` has any width and dense columns
/// that are `b_stride` apart. It ignores `earlier`.
void emit_dot_products(const ir::Function& function, Dtype dtype, int lanes);

/// Asks for `b`, whose columns are dense, to be copied to the dense rows of `panel`. The code writes whole squares of
/// `lanes` by `lanes` elements, so `panel` must have room for those.
struct PanelTransposition {
  Matrix b;
  char* panel;
  int64_t panel_stride;
};

/// Emits a function that takes a `PanelTransposition`.
void emit_panel_transposition(const ir::Function& function, Dtype dtype, int lanes);

}  // namespace astern::kernels::cpu
