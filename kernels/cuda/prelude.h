// The types and device functions that the kernels of nests may name.
#pragma once

#include <string>
#include <string_view>

namespace astern::kernels::cuda {

/// A whole source: `text`, indented, after what it needs. Packs have `lanes` points, and `Index` has 64 bits if
/// `is_huge`.
std::string with_prelude(std::string_view text, int lanes = 1, bool is_huge = true);

}  // namespace astern::kernels::cuda
