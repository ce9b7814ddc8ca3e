// The generated code of matrix products. It works on a panel: a few vectors' width of b's columns, and of c's.
#pragma once

#include "kernels/cpu/gemm.h"

namespace astern::kernels::cpu {

/// `c = addend + scale * (earlier + a b)`, where b has `a.columns` dense rows as wide as c's.
struct PanelProduct {
  Matrix a;
  const char* b;
  int64_t b_stride;  // In elements, as are the next.
  Matrix c;
  const char* earlier;  // It may be null.
  int64_t earlier_stride;
  const char* addend;  // Null leaves out both it and the scale.
  int64_t addend_stride;
  const void* scale;
};

/// Which panels a piece of code takes.
struct PanelShape {
  int lanes, vectors;
  bool is_ragged;  // Whether the last vector may be partly empty.
};

/// Writes a function of `PanelProduct`. `registers` counts the machine's vector registers.
void emit_panel_product(const ir::Function& function, Dtype dtype, PanelShape shape, int registers);

/// Writes one for an `a` of one dense row, and a `b` of any width whose columns are dense and `b_stride` apart. It has
/// no `earlier`.
void emit_dot_products(const ir::Function& function, Dtype dtype, int lanes);

/// Copies `b`, whose columns are dense, to dense rows. It writes whole squares of `lanes`, so there must be room.
struct PanelTransposition {
  Matrix b;
  char* panel;
  int64_t panel_stride;
};

/// Writes a function of `PanelTransposition`.
void emit_panel_transposition(const ir::Function& function, Dtype dtype, int lanes);

}  // namespace astern::kernels::cpu
