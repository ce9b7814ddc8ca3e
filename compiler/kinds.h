// The kinds of operation, each with its own fields. A kind lists those fields once, in `attributes`. The cache key, the
// listing, the comparison of two nodes and the public `ir::Operation` are all made from that list.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/attention.h"
#include "core/convolution.h"
#include "core/layout.h"
#include "core/matrix_routine.h"
#include "core/primitive.h"

namespace astern::compiler {

/// One field of a kind. Its value may point into the kind's object.
struct Attribute {
  /// The name of an enumerator. The text is static.
  struct Name {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a literal ends in a null.
    static Name of(std::string_view literal) { return {literal.data()}; }

    const char* text;
    bool operator==(const Name& other) const { return std::string_view(text) == other.text; }
  };
  /// A set of dimensions.
  struct DimList {
    DimSet dims;
    bool operator==(const DimList&) const = default;
  };
  /// Elements of the operation's dtype, as they lie in memory.
  struct Bytes {
    std::string_view bytes;
    bool operator==(const Bytes&) const = default;
  };

  const char* name;
  std::variant<bool, int64_t, Dtype, Name, DimList, IntArrayRef, Bytes> value;

  bool operator==(const Attribute& other) const { return value == other.value; }
};
using Attributes = SmallVector<Attribute, 3>;

/// How the operations of a kind get their values.
enum class Family : uint8_t {
  kSource,       // Nothing is computed.
  kLoop,         // A loop nest does the same at each point of the extents, and reads each operand over those extents.
  kLibraryCall,  // A kernel of its own reads whole operands, which have their own sizes. It is never fused.
};

namespace kind {

struct Input {
  static constexpr const char* kName = "input";
  static constexpr Family kFamily = Family::kSource;
};

struct Constant {
  static constexpr const char* kName = "constant";
  static constexpr Family kFamily = Family::kSource;
  Attributes attributes() const { return {{"elements", Attribute::Bytes{bytes}}}; }

  std::string bytes;
};

/// Uninitialised memory.
struct Empty {
  static constexpr const char* kName = "empty";
  static constexpr Family kFamily = Family::kSource;
};

/// The value at point `i` is `sum(i[d] * steps[d])`.
struct Positions {
  static constexpr const char* kName = "positions";
  static constexpr Family kFamily = Family::kLoop;
  Attributes attributes() const { return {{"steps", IntArrayRef(steps)}}; }

  Dims steps;
};

/// Converts the operands to `compute`, applies `op`, and converts that to the result's dtype.
struct Map {
  static constexpr const char* kName = "map";
  static constexpr Family kFamily = Family::kLoop;
  Attributes attributes() const { return {{"op", Attribute::Name::of(info(op).name)}, {"compute", compute}}; }

  Op op;
  Dtype compute;
};

/// Converts the operand to the result's dtype, and combines its elements along `dims`.
struct Reduce {
  static constexpr const char* kName = "reduce";
  static constexpr Family kFamily = Family::kLoop;
  Attributes attributes() const {
    return {{"op", Attribute::Name::of(name(reducer))}, {"dims", Attribute::DimList{dims}}};
  }

  Reducer reducer;
  DimSet dims;
};

/// The operands are offsets and a source. Each point reads the element that lies its offset past its own in the source.
struct Gather {
  static constexpr const char* kName = "gather";
  static constexpr Family kFamily = Family::kLoop;
};

/// A copy of the node's base, in which the result's region is replaced by the operand.
struct Update {
  static constexpr const char* kName = "update";
  static constexpr Family kFamily = Family::kLoop;
};

/// A copy of the node's base. The operands are offsets and values. Point by point, in row-major order, the value is
/// written to, or combined with, the element that lies the offset past the point's own in the result's region.
struct Scatter {
  static constexpr const char* kName = "scatter";
  static constexpr Family kFamily = Family::kLoop;
  Attributes attributes() const {
    return {{"accumulates", accumulates}, {"is_separable", is_separable}, {"op", Attribute::Name::of(name(reducer))}};
  }

  bool accumulates;
  bool is_separable = false;        // As in `kernels::LoopNest`.
  Reducer reducer = Reducer::kSum;  // How it accumulates.
};

/// The extents are the batch sizes, m and n. The operands are `[..., m, depth]` and `[..., depth, n]`. After those may
/// come an addend of the result's sizes, and then a 0-dim scale for the product.
struct Matmul {
  static constexpr const char* kName = "matmul";
  static constexpr Family kFamily = Family::kLibraryCall;
  Attributes attributes() const {
    Attributes list{{"depth", depth}};
    if (scale) list.push_back({"scale", *scale});
    return list;
  }

  int64_t depth;
  std::optional<Dtype> scale = {};
};

/// See core/convolution.h. The result has the role `result`, and the two operands have the other two, in order. The
/// groups are part of the channels: of dimension 0 of the weight, and of dimension 1 of the others.
struct Convolution {
  static constexpr const char* kName = "convolution";
  static constexpr Family kFamily = Family::kLibraryCall;
  Attributes attributes() const {
    constexpr std::array kRoleNames{"input", "weight", "output"};
    return {{"result", Attribute::Name{kRoleNames[result]}},
            {"first", IntArrayRef(operand_sizes[0])},
            {"second", IntArrayRef(operand_sizes[1])},
            {"stride", IntArrayRef(stride)},
            {"padding", IntArrayRef(padding)},
            {"dilation", IntArrayRef(dilation)},
            {"groups", groups}};
  }

  conv::Role result;
  // On the heap, since every node of a dataflow has room for the largest kind.
  std::array<std::vector<int64_t>, 2> operand_sizes;
  std::vector<int64_t> stride, padding, dilation;
  int64_t groups;
};

/// See core/attention.h. The extents are the sizes of the first result. It runs only on the CPU.
struct Attention {
  static constexpr const char* kName = "attention";
  static constexpr Family kFamily = Family::kLibraryCall;
  Attributes attributes() const {
    constexpr std::array kMaskNames{"none", "added", "allows", "forbids"};
    return {{"is_gradient", is_gradient},
            {"sources", sources},
            {"key_width", key_width},
            {"value_width", value_width},
            {"mask", Attribute::Name{kMaskNames[static_cast<size_t>(options.mask)]}},
            {"hides", options.hides},
            {"is_causal", options.is_causal},
            {"allows_empty_rows", options.allows_empty_rows},
            {"drops", options.drops}};
  }

  bool is_gradient;
  int64_t sources, key_width, value_width;
  attention::Options options;
};

/// The operand has lines of `length` elements of dtype `compared` along its last dimension. The result has the
/// positions of the first elements of each line in sorted order. A second result, on the CPU alone, has those elements.
struct Sort {
  static constexpr const char* kName = "sort";
  static constexpr Family kFamily = Family::kLibraryCall;
  Attributes attributes() const { return {{"length", length}, {"compared", compared}, {"descending", descending}}; }

  int64_t length;
  Dtype compared;
  bool descending;
};

/// Running totals along `dim`. A sum may have a second operand, which multiplies the total between two elements.
struct Scan {
  static constexpr const char* kName = "scan";
  static constexpr Family kFamily = Family::kLibraryCall;
  Attributes attributes() const {
    return {{"reducer", Attribute::Name::of(name(reducer))}, {"dim", dim}, {"reversed", reversed}};
  }

  Reducer reducer;
  int64_t dim;
  bool reversed;
};

/// See core/matrix_routine.h. The extents are the sizes of the first result. It runs only on the CPU.
struct Routine {
  static constexpr const char* kName = "matrix_routine";
  static constexpr Family kFamily = Family::kLibraryCall;
  Attributes attributes() const {
    return {{"routine", Attribute::Name::of(routine.name())},
            {"dtype", routine.dtype},
            {"m", routine.m},
            {"n", routine.n},
            {"r", routine.r},
            {"is_upper", routine.is_upper},
            {"has_unit_diagonal", routine.has_unit_diagonal},
            {"has_vectors", routine.has_vectors},
            {"is_full", routine.is_full},
            {"is_inverse", routine.is_inverse},
            {"is_hermitian", routine.is_hermitian}};
  }

  MatrixRoutine routine;
};

/// A copy of consecutive elements from another device.
struct Transfer {
  static constexpr const char* kName = "transfer";
  static constexpr Family kFamily = Family::kLibraryCall;
};

/// A node defines one value, so a library call that has several results has a `Result` node for each result after the
/// first. Its operands are the call's node, whose launch computes this value too, and from the third result on the one
/// before it. So only the last results can lose their nodes, and are then not computed.
struct Result {
  static constexpr const char* kName = "result";
  static constexpr Family kFamily = Family::kLibraryCall;
  Attributes attributes() const { return {{"index", index}}; }

  int64_t index;
};

}  // namespace kind

using Kind = std::variant<kind::Input, kind::Constant, kind::Empty, kind::Positions, kind::Map, kind::Reduce,
                          kind::Gather, kind::Update, kind::Scatter, kind::Matmul, kind::Convolution, kind::Attention,
                          kind::Sort, kind::Scan, kind::Routine, kind::Transfer, kind::Result>;

inline Family family_of(const Kind& kind) {
  static constexpr auto kFamilies = []<class... Kinds>(std::variant<Kinds...>*) {
    return std::array{Kinds::kFamily...};
  }(static_cast<Kind*>(nullptr));
  return kFamilies[kind.index()];
}

const char* name_of(const Kind& kind);
Attributes attributes_of(const Kind& kind);

/// Appends the attribute to a list of words, which are equal exactly if the attributes are.
void append_words(Dims& words, const Attribute& attribute);
/// Reads back one attribute that `append_words` wrote, and drops its words from the front of `words`. The attribute
/// points into those words.
Attribute take_attribute(IntArrayRef& words);

}  // namespace astern::compiler
