#include "core/layout.h"

#include <vector>

#include "core/array.h"
#include "test/support/catch.h"

namespace astern {
namespace {

TEST_CASE("A contiguous layout is row-major, and counts an empty dimension as 1 in its strides") {
  CHECK(Layout::contiguous({2, 3, 4}).strides == Dims{12, 4, 1});
  CHECK(Layout::contiguous({2, 0, 4}).strides == Dims{4, 4, 1});
  CHECK(Layout::contiguous({2, 0, 4}).span() == 0);
  CHECK(Layout::contiguous({}).numel() == 1);
}

TEST_CASE("A layout knows whether it is contiguous, dense or overlapping") {
  const Layout transposed{{3, 2}, {1, 3}}, gapped{{2, 3}, {8, 2}}, expanded{{4, 3}, {0, 1}}, windows{{3, 2}, {1, 1}};
  CHECK(Layout{{2, 1, 3}, {3, 99, 1}}.is_contiguous());
  CHECK(Layout{{0, 3}, {7, 5}}.is_contiguous());

  CHECK_FALSE(transposed.is_contiguous());
  CHECK(transposed.is_dense());
  CHECK_FALSE(transposed.may_overlap_itself());

  CHECK(gapped.span() == 13);
  CHECK_FALSE(gapped.is_dense());
  CHECK_FALSE(gapped.may_overlap_itself());

  CHECK(expanded.may_overlap_itself());
  CHECK(windows.may_overlap_itself());
  CHECK_FALSE(Layout{{2, 2}, {3, 0}}.is_dense());  // Its span equals its element count.
}

TEST_CASE("A clone's layout keeps the memory order, and drops gaps and the offset") {
  CHECK(Layout{{3, 2}, {1, 3}, 5}.densified() == Layout{{3, 2}, {1, 3}});
  CHECK(Layout{{3, 2}, {2, 8}}.densified() == Layout{{3, 2}, {1, 3}});
  CHECK(Layout{{4, 3}, {0, 1}}.densified() == Layout{{4, 3}, {3, 1}});
}

TEST_CASE("A result takes the memory order of the first operand that has one") {
  const Dims by_rows{3, 1}, by_columns{1, 2}, broadcast{0, 1};
  const auto strides = [](IntArrayRef a, IntArrayRef b) { return Layout::ordered_like({2, 3}, {a, b}).strides; };
  CHECK(strides(by_rows, by_columns) == by_rows);
  CHECK(strides(by_columns, by_rows) == by_columns);
  CHECK(strides(broadcast, by_columns) == by_columns);
  CHECK(strides(broadcast, broadcast) == by_rows);
}

TEST_CASE("Shapes past the limits are refused, by the op's name") {
  CHECK(checked_numel({int64_t{1} << 28, int64_t{1} << 28}, "zeros") == kMostElements);
  CHECK(checked_numel(Dims(kMostDimensions, 1), "zeros") == 1);
  CHECK_ERROR(checked_numel({2, -1}, "zeros"), "zeros: the shape [2, -1] has a negative size");
  CHECK_ERROR(checked_numel({kMostElements, 2}, "zeros"), "too many elements");
  CHECK_ERROR(checked_numel({0, int64_t{1} << 40, int64_t{1} << 40}, "zeros"), "too many elements");
  CHECK_ERROR(checked_numel(Dims(kMostDimensions + 1, 1), "zeros"), "65 dimensions are too many");
}

TEST_CASE("Broadcasting lines shapes up from the right") {
  CHECK(broadcast_sizes({5, 1, 3}, {4, 1}, "add") == Dims{5, 4, 3});
  CHECK(broadcast_sizes({1}, {2, 0}, "add") == Dims{2, 0});
  CHECK_ERROR(broadcast_sizes({2, 3}, {4}, "add"), "add: cannot broadcast [2, 3] with [4]");
  CHECK(broadcasts_to({3, 1}, {2, 3, 4}));
  CHECK_FALSE(broadcasts_to({3, 4}, {3, 1}));
  CHECK_FALSE(broadcasts_to({1, 3}, {3}));
  CHECK(broadcast_strides(Layout::contiguous({3, 1}), {2, 3, 4}) == Dims{0, 1, 0});
}

TEST_CASE("A negative dimension counts from the end, and a 0-dim tensor takes 0 and -1") {
  CHECK(wrap_dim(-1, {2, 3}, "sum") == 1);
  CHECK(wrap_dim(-1, {}, "sum") == 0);
  CHECK_ERROR(wrap_dim(2, {2, 3}, "sum"), "sum: dimension 2 is out of range for shape [2, 3]; expected -2 to 1");
  CHECK_ERROR(wrap_dim(-3, {2, 3}, "sum"), "dimension -3 is out of range");
}

TEST_CASE("Arrays overlap by address, even across storages") {
  const Array whole = Array::allocate(kFloat32, Layout::contiguous({8}), kCPU);
  whole.storage()->expose();
  const Footprint left(whole.view({{4}, {1}})), right(whole.view({{4}, {1}, 4})), none(whole.view({{0}, {1}, 2}));
  const Footprint alias(
      Array(std::make_shared<Storage>(whole.data(), 4, kCPU, nullptr), kUInt8, Layout::contiguous({4})));
  CHECK_FALSE(left.overlaps(right));
  CHECK_FALSE(left.overlaps(none));
  CHECK(right.overlaps(Footprint(whole)));
  CHECK(alias.overlaps(left));
  CHECK_FALSE(alias.overlaps(right));
}

TEST_CASE("A small vector keeps its values when it outgrows its own room") {
  Dims dims{0, 1, 2};
  for (int64_t value = 3; value < 7; ++value) dims.push_back(value);
  dims.insert_at(1, 9);
  dims.erase_at(3);
  const Dims copy = dims, moved = std::move(dims);
  CHECK(IntArrayRef(copy).vec() == std::vector<int64_t>{0, 9, 1, 3, 4, 5, 6});
  CHECK(moved == copy);
  CHECK_ERROR(IntArrayRef(copy).at(7), "past the end");
}

}  // namespace
}  // namespace astern
