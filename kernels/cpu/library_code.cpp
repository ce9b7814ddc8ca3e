#include "kernels/cpu/library_code.h"

#include <cstring>

#include "kernels/cpu/attention/emit_scores.h"
#include "kernels/cpu/convolution/winograd.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/partial_sums.h"

namespace astern::kernels::cpu {
namespace {

// Their loop nests are met by running them, which records them for every level.
void obtain_partial_sums(Dtype dtype) {
  constexpr int64_t kSide = 8;
  std::array<double, kSide * kSide> zeros{}, result{};
  const PartialSums sums(dtype, kSide * kSide, 2, reinterpret_cast<char*>(result.data()));
  std::memset(sums.part(0), 0, sums.part(2) - sums.part(0));
  sums.finish();
  if (!isFloatingType(dtype)) return;
  for (const int64_t row_stride : {int64_t{0}, kSide}) {
    const Matrix addend{reinterpret_cast<char*>(zeros.data()), kSide, kSide, row_stride, 1};
    sums.finish(kSide, {addend});
    sums.finish(kSide, {addend, zeros.data()});
  }
}

void obtain_products(Dtype dtype, Target target) {
  for (const Dtype result : {dtype, wide(dtype)}) Gemm::get(dtype, result, target);
}

void obtain_copies(Dtype dtype, Target target) {
  for (const Dtype from : {dtype, wide(dtype)}) {
    for (const Dtype to : {dtype, wide(dtype)}) Copier::get(from, to, target);
  }
}

void obtain(const Matmul& work, Target target) {
  obtain_products(work.dtype, target);
  obtain_partial_sums(work.dtype);
}

void obtain(const Convolution& work, Target target) {
  const Dtype sums = wide(work.dtype);
  obtain_products(work.dtype, target);
  obtain_products(sums, target);
  for (const Dtype dtype : {work.dtype, sums}) obtain_partial_sums(dtype);
  obtain_copies(work.dtype, target);
  if (!isFloatingType(sums)) return;
  for (const Addressing addressing : {Addressing::kTables, Addressing::kTablesByColumn})
    PanelCode::find(sums, sums, addressing, target, IfMissing::kCompile);
  if (target.multiplies_pairs(work.dtype))
    PanelCode::find(work.dtype, sums, Addressing::kTables, target, IfMissing::kCompile);
  if (sums == kFloat32) obtain_winograd_code(target);
}

void obtain(const Attention& work, Target target) {
  obtain_products(work.dtype, target);
  obtain_copies(work.dtype, target);
  score_code(work, target);
}

void obtain(const MatrixCall& call, Target target) {
  obtain_products(call.routine.dtype, target);
  obtain_copies(call.routine.dtype, target);
}

void obtain(const Sort& /*work*/, Target /*target*/) {}
void obtain(const Scan& /*work*/, Target /*target*/) {}

}  // namespace

void obtain_code_for(const LibraryCall& call, Target target) {
  std::visit([&](const auto& work) { obtain(work, target); }, call);
}

}  // namespace astern::kernels::cpu
