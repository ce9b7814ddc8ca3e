#include <set>

#include "compiler/graph_fields.h"
#include "compiler/text.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

using namespace compiler;

// Of each kind that has fields: one, and then a variant for each field.
std::vector<Kind> variants() {
  using namespace kind;
  using enum MatrixRoutine::Kind;
  const std::vector<int64_t> one{1}, two{2};
  // clang-format off
  return {
      Input{}, Empty{}, Gather{}, Update{}, Transfer{},
      Constant{"abcd"}, Constant{"abce"}, Constant{"abcdabcd"},
      Positions{{1}}, Positions{{2}},
      Map{Op::kAdd, kFloat32}, Map{Op::kMul, kFloat32}, Map{Op::kAdd, kFloat64},
      Reduce{Reducer::kSum, 1}, Reduce{Reducer::kMax, 1}, Reduce{Reducer::kSum, 2},
      Scatter{false}, Scatter{true}, Scatter{true, true}, Scatter{true, true, Reducer::kMax},
      Matmul{1}, Matmul{2}, Matmul{1, kFloat64},
      Convolution{conv::kOutput, {one, one}, one, one, one, 1}, Convolution{conv::kInput, {one, one}, one, one, one, 1},
      Convolution{conv::kOutput, {two, one}, one, one, one, 1}, Convolution{conv::kOutput, {one, two}, one, one, one, 1},
      Convolution{conv::kOutput, {one, one}, two, one, one, 1}, Convolution{conv::kOutput, {one, one}, one, two, one, 1},
      Convolution{conv::kOutput, {one, one}, one, one, two, 1}, Convolution{conv::kOutput, {one, one}, one, one, one, 2},
      Attention{false, 1, 1, 1, {}}, Attention{true, 1, 1, 1, {}}, Attention{false, 2, 1, 1, {}},
      Attention{false, 1, 2, 1, {}}, Attention{false, 1, 1, 2, {}},
      Attention{false, 1, 1, 1, {.mask = attention::Mask::kAdded}}, Attention{false, 1, 1, 1, {.hides = true}},
      Attention{false, 1, 1, 1, {.is_causal = true}}, Attention{false, 1, 1, 1, {.allows_empty_rows = true}},
      Attention{false, 1, 1, 1, {.drops = true}},
      Sort{1, kFloat32, false}, Sort{2, kFloat32, false}, Sort{1, kInt64, false}, Sort{1, kFloat32, true},
      Scan{Reducer::kSum, 0, false}, Scan{Reducer::kMin, 0, false}, Scan{Reducer::kSum, 1, false},
      Scan{Reducer::kSum, 0, true},
      Routine{{kLu, kFloat32, 1, 1}}, Routine{{kQr, kFloat32, 1, 1}}, Routine{{kLu, kFloat64, 1, 1}},
      Routine{{kLu, kFloat32, 2, 1}}, Routine{{kLu, kFloat32, 1, 2}}, Routine{{kLu, kFloat32, 1, 1, 1}},
      Routine{{kLu, kFloat32, 1, 1, 0, true}}, Routine{{kLu, kFloat32, 1, 1, 0, false, true}},
      Routine{{kLu, kFloat32, 1, 1, 0, false, false, true}}, Routine{{kLu, kFloat32, 1, 1, 0, false, false, false, true}},
      Routine{{.kind = kLu, .dtype = kFloat32, .m = 1, .n = 1, .is_inverse = true}},
      Routine{{.kind = kLu, .dtype = kFloat32, .m = 1, .n = 1, .is_hermitian = true}},
      Result{1}, Result{2},
  };
  // clang-format on
}

Node node_of(const Kind& kind) { return {{kind, kFloat32, {4}}, 4}; }

cache::Signature key_of(const Kind& kind) {
  cache::Signature key;
  add_node(key, node_of(kind));
  return key;
}

TEST_CASE("Every field of every kind shows in the comparison, the key and the key's explanation") {
  std::set<size_t> kinds;
  const std::vector<Kind> all = variants(), again = variants();
  for (size_t i = 0; i < all.size(); ++i) {
    kinds.insert(all[i].index());
    for (size_t j = 0; j < all.size(); ++j) {
      CAPTURE(i, j);
      CHECK((node_of(all[i]) == node_of(again[j])) == (i == j));
      CHECK((key_of(all[i]) == key_of(again[j])) == (i == j));
      if (i == j) continue;
      const auto text = [](const Kind& kind) {
        const Node node = node_of(kind);
        return outline(name_of(kind), attributes_of(kind), node.dtype, node.shape(), node.device);
      };
      CHECK(key_of(all[j]).change_from(key_of(all[i])).text ==
            "an operation was " + text(all[i]) + ", now " + text(all[j]));
    }
  }
  CHECK(kinds.size() == std::variant_size_v<Kind>);
}

}  // namespace
}  // namespace astern::test
