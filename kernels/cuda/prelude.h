// The types and device functions that the kernels of nests may name.
#pragma once

#include <string>
#include <string_view>

namespace astern::kernels::cuda {

/// Returns a whole, indented source: `text`, after the definitions that it needs. Packs have `lanes` points, and
/// `Index` has 64 bits if `is_huge`.
std::string with_prelude(std::string_view text, int lanes = 1, bool is_huge = true);

}  // namespace astern::kernels::cuda
