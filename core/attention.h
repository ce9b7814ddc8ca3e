// Attention and its gradient as one primitive, which never holds all the scores. For each point of the leading
// dimensions, which all operands but the numbers share:
//
//   scores  = scale * query key' + mask, and minus infinity where hidden, or past the diagonal if it is causal
//   weights = softmax(scores), along each row
//   output  = (weights * kept) value
//
// `kept` is 1 without dropout. With it, the element at row-major position `i` among all the scores is `kept_scale` if
// the low 53 bits of `random_bits(offset + i, seed)` are below `keep_limit`, and otherwise 0.
//
// The results are the output, and two statistics for each row, from which `weights = exp(scores - first) * second`.
// Those of the gradient are the gradients of the query, the key and the value. If the dtype is narrow, the
// statistics and `kGradDotOutput` are float32, and a back end may round what it multiplies by the operands.
#pragma once

#include <cstdint>

namespace astern::attention {

inline constexpr int kRandomBits = 53;

/// The operands, in order. One that the options leave out is any array that broadcasts to its sizes.
enum Role : uint8_t {
  kQuery,      // [..., targets, key width]
  kKey,        // [..., sources, key width]
  kValue,      // [..., sources, value width]
  kMask,       // [..., targets, sources]
  kHidden,     // The same, in bool.
  kScale,      // A float64 number.
  kKeptScale,  // Another.
  kKeepLimit,  // These three are int64 numbers.
  kSeed,
  kOffset,
  // Only the gradient has the rest.
  kStatistics,     // [..., targets, 2]
  kOutputGrad,     // [..., targets, value width]
  kGradDotOutput,  // [..., targets, 1]: the sum of the output times its gradient, along each row.
};

enum class Mask : uint8_t {
  kNone,
  kAdded,    // In the query's dtype.
  kAllows,   // A bool mask, which adds minus infinity where it is false.
  kForbids,  // The same where it is true.
};

struct Options {
  Mask mask = Mask::kNone;
  bool hides = false;
  bool is_causal = false;
  bool allows_empty_rows = false;  // Whether a row of scores that are all minus infinity has weights of 0, or of NaN.
  bool drops = false;

  bool operator==(const Options&) const = default;
};

}  // namespace astern::attention
