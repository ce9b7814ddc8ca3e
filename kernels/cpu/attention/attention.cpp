#include "kernels/cpu/attention/attention.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <thread>

#include "core/allocator.h"
#include "kernels/cpu/attention/emit_scores.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/parallel.h"
#include "kernels/divide_up.h"

namespace astern::kernels::cpu {
namespace {

using namespace attention;

// Forward takes wide blocks, since each costs every row a pass over its output.
constexpr int64_t kMostTargets = 128, kMostSourcesForward = 256, kMostSourcesBackward = 128;

/// Consecutive targets or sources.
struct Span {
  int64_t first, count;

  int64_t end() const { return first + count; }
};

/// What forward and backward share.
class Blocks {
 public:
  Blocks(const Attention& work, ArrayRef<Buffer> buffers, Target target, int64_t most_sources)
      : work_(work),
        buffers_(buffers),
        sum_dtype_(wide(work.dtype)),
        gemm_(Gemm::get(work.dtype, sum_dtype_, target)),
        copier_(Copier::get(work.dtype, work.dtype, target)),
        rounder_(Copier::get(sum_dtype_, work.dtype, target)),
        code_(score_code(work, target)),
        size_(elementSize(sum_dtype_)),
        heads_(checked_numel(work.leading(), "attention")),
        // A short causal sequence has lower blocks, so that more of the hidden scores are skipped.
        height_(std::min(work.targets(),
                         work.options.is_causal && work.targets() <= 512 ? kMostTargets / 2 : kMostTargets)),
        width_(std::min(work.sources(), most_sources)),
        // Rows that were a power of two apart would compete for places in the cache.
        pitch_((divide_up(width_ * size_, memory::kAlignment) | 1) * memory::kAlignment / size_),
        threads_(threads_for_products(work.multiply_adds())),
        rooms_(threads_) {
    const int64_t of_keys = heads_ * work.sources(), of_queries = heads_ * work.targets();
    const SmallVector<int64_t, 3> counts =
        work.is_gradient() ? SmallVector<int64_t, 3>{of_queries * work.key_width(), of_keys * work.key_width(),
                                                     of_keys * work.value_width()}
                           : SmallVector<int64_t, 3>{of_queries * work.value_width()};
    for (size_t i = 0; i < counts.size() && is_narrow(work.dtype) && wants(i); ++i)
      wide_results_[i] = memory::Block(counts[i] * size_);
  }

 protected:
  int64_t target_blocks() const { return divide_up(work_.targets(), height_); }
  Span targets_in(int64_t block) const {
    return {block * height_, std::min(height_, work_.targets() - block * height_)};
  }

  Matrix rows_of(const Matrix& matrix, Span rows) const {
    return matrix.block(rows.first, rows.count, 0, matrix.columns, sum_dtype_);
  }

  Matrix operand(Role role, int64_t head, Span rows, int64_t element_size) const {
    const auto& [sizes, strides, offset] = work_.operands[role];
    int64_t start = rows.first * strides.end()[-2];
    for (size_t d = sizes.size() - 2; d-- > 0; head /= sizes[d]) start += head % sizes[d] * strides[d];
    return {static_cast<char*>(buffers_[role].data) + start * element_size, rows.count, sizes.back(), strides.end()[-2],
            strides.back()};
  }
  Matrix operand(Role role, int64_t head, Span rows) const {
    return operand(role, head, rows, role == kStatistics || role == kGradDotOutput ? size_ : elementSize(work_.dtype));
  }
  /// The memory of some sums, as a matrix of the operands' dtype. Its rows start where theirs do.
  Matrix as_operand(Matrix sums) const {
    sums.row_stride *= size_ / static_cast<int64_t>(elementSize(work_.dtype));
    return sums;
  }

  /// A result that nothing needs has no buffer.
  bool wants(size_t result) const { return work_.operands.size() + result < buffers_.size(); }
  /// Where some rows of a result are summed. Once they are complete, they must be delivered.
  Matrix result(size_t index, int64_t head, int64_t length, int64_t width, Span rows) const {
    void* data = wide_results_[index].data() != nullptr ? wide_results_[index].data() : buffer_of(index);
    return rows_of({static_cast<char*>(data), heads_ * length, width, width, 1},
                   {head * length + rows.first, rows.count});
  }
  void deliver(size_t index, const Matrix& sums) const {
    if (wide_results_[index].data() == nullptr) return;
    const int64_t first = (sums.data - static_cast<char*>(wide_results_[index].data())) / size_;
    rounder_(sums, {buffer_of(index) + first * rounder_.to_size(), sums.rows, sums.columns, sums.row_stride, 1});
  }

  /// Memory for one share's tasks, as `count` rows of `pitch_` elements.
  Matrix room(int64_t share, int64_t count) {
    memory::Block& block = rooms_[share];
    if (block.data() == nullptr) block = memory::Block(count * pitch_ * size_);
    return {static_cast<char*>(block.data()), count, width_, pitch_, 1};
  }

  ScoreBlock describe(int64_t head, Span targets, Span sources, const Matrix& products) const {
    const auto mask = [&](Role role, int64_t element_size) {
      Matrix matrix = operand(role, head, targets, element_size);
      matrix.data += sources.first * matrix.column_stride * element_size;
      return matrix;
    };
    ScoreBlock block{};
    block.products = products;
    block.mask = mask(kMask, work_.options.mask == Mask::kAdded ? elementSize(work_.dtype) : 1);
    block.hidden = mask(kHidden, 1);
    block.first_visible = work_.options.is_causal ? std::min(targets.first - sources.first + 1, width_) : width_;
    block.scale = number<double>(kScale);
    if (!work_.options.drops) return block;
    block.kept_scale = number<double>(kKeptScale);
    block.keep_limit = number<int64_t>(kKeepLimit);
    block.seed = number<int64_t>(kSeed);
    const int64_t position = (head * work_.targets() + targets.first) * work_.sources() + sources.first;
    block.counter = static_cast<int64_t>(number<uint64_t>(kOffset) + position);
    block.counter_stride = work_.sources();
    return block;
  }

  const Attention& work_;
  ArrayRef<Buffer> buffers_;
  const Dtype sum_dtype_;
  const Gemm& gemm_;
  const Copier &copier_, &rounder_;
  const LinkedCode& code_;
  const int64_t size_, heads_, height_, width_, pitch_, threads_;

 private:
  template <class T>
  T number(Role role) const {
    return *static_cast<const T*>(buffers_[role].data);
  }

  char* buffer_of(size_t result) const { return static_cast<char*>(buffers_[work_.operands.size() + result].data); }

  std::vector<memory::Block> rooms_;
  std::array<memory::Block, 3> wide_results_;  // Empty for a result that is summed in its own buffer.
};

/// A task takes a block of targets through all the sources that they see.
class Forward : Blocks {
 public:
  Forward(const Attention& work, ArrayRef<Buffer> buffers, Target target)
      : Blocks(work, buffers, target, kMostSourcesForward) {}

  void run() {
    // Under a causal mask the last targets take longest, so they come first.
    parallel_for_by_share(heads_ * target_blocks(), threads_, [&](int64_t task, int64_t share) {
      run_task(task / target_blocks(), targets_in(target_blocks() - 1 - task % target_blocks()), room(share, height_));
    });
  }

 private:
  void run_task(int64_t head, Span targets, const Matrix& room) const {
    std::array<double, 2 * kMostTargets> own_statistics;
    const Matrix statistics = wants(1) ? result(1, head, work_.targets(), 2, targets)
                                       : Matrix{reinterpret_cast<char*>(own_statistics.data()), targets.count, 2, 2, 1};
    const Matrix query = operand(kQuery, head, targets);
    const Matrix output = result(0, head, work_.targets(), work_.value_width(), targets);
    const int64_t seen = work_.options.is_causal ? std::min(targets.end(), work_.sources()) : work_.sources();
    for (int64_t first = 0; first < seen; first += width_) {
      const Span sources{first, std::min(width_, seen - first)};
      const Matrix weights = room.block(0, targets.count, 0, sources.count, sum_dtype_);
      gemm_(query, operand(kKey, head, sources).transposed(), weights);
      ScoreBlock block = describe(head, targets, sources, weights);
      block.statistics = statistics;
      block.output = output;
      block.is_first = first == 0;
      block.is_last = sources.end() == seen;
      block.empty_factor = work_.options.allows_empty_rows ? 0 : NAN;
      code_(&block);
      gemm_(as_operand(weights), operand(kValue, head, sources), output, {first == 0 ? Matrix{} : output});
    }
    deliver(0, output);
  }
};

/// A task takes a block of sources through all the targets that see them. The tasks of one head all add to the query's
/// gradient, and take turns at each block of it, in the order of their sources.
class Backward : Blocks {
 public:
  Backward(const Attention& work, ArrayRef<Buffer> buffers, Target target)
      : Blocks(work, buffers, target, kMostSourcesBackward), turns_(heads_ * target_blocks()) {}

  void run() {
    const int64_t blocks = divide_up(work_.sources(), width_);
    if (heads_ >= 4 * threads_ || threads_ == 1) {
      return parallel_for_by_share(heads_, threads_, [&](int64_t head, int64_t share) {
        for (int64_t block = 0; block < blocks; ++block) run_task(head, block, share);
      });
    }
    parallel_for_in_order(heads_ * blocks, threads_, [&](int64_t task, int64_t share) {
      try {
        run_task(task % heads_, task / heads_, share);
      } catch (...) {
        has_failed_ = true;
        throw;
      }
    });
  }

 private:
  void run_task(int64_t head, int64_t turn, int64_t share) {
    const Span sources{turn * width_, std::min(width_, work_.sources() - turn * width_)};
    const int64_t key_width = work_.key_width(), value_width = work_.value_width();
    const Matrix all = room(share, 2 * height_ + key_width + value_width);
    const auto part = [&](int64_t first, int64_t count) {
      return all.block(first, count, 0, sources.count, sum_dtype_);
    };
    const Matrix key = operand(kKey, head, sources);
    const Matrix keys = as_operand(part(2 * height_, key_width)),
                 values = as_operand(part(2 * height_ + key_width, value_width));
    copier_(key.transposed(), keys);
    copier_(operand(kValue, head, sources).transposed(), values);
    const Matrix of_key = wants(1) ? result(1, head, work_.sources(), key_width, sources) : Matrix{};
    const Matrix of_value = wants(2) ? result(2, head, work_.sources(), value_width, sources) : Matrix{};
    for (const Matrix& sums : {of_key, of_value}) {
      if (sums.data != nullptr) std::memset(sums.data, 0, sums.rows * sums.columns * size_);
    }

    // Every task starts from the last targets, and so follows closely behind the one before.
    for (int64_t i = target_blocks() - 1; i >= 0; --i) {
      const Span targets = targets_in(i);
      if (work_.options.is_causal && targets.end() <= sources.first) break;
      const Matrix query = operand(kQuery, head, targets), grad = operand(kOutputGrad, head, targets);
      const Matrix weights = part(0, targets.count), slopes = part(height_, targets.count);
      gemm_(query, keys, weights);
      gemm_(grad, values, slopes);
      ScoreBlock block = describe(head, targets, sources, weights);
      block.statistics = operand(kStatistics, head, targets);
      block.slopes = slopes.data;
      block.grad_dot_output = operand(kGradDotOutput, head, targets);
      code_(&block);
      if (wants(2)) gemm_(as_operand(weights).transposed(), grad, of_value, {of_value});
      if (wants(1)) gemm_(as_operand(slopes).transposed(), query, of_key, {of_key});

      std::atomic<int64_t>& current = turns_[head * target_blocks() + i];
      while (current.load(std::memory_order_acquire) != turn) {
        if (has_failed_) return;
        std::this_thread::yield();
      }
      const Matrix of_query = result(0, head, work_.targets(), key_width, targets);
      gemm_(as_operand(slopes), key, of_query, {turn == 0 ? Matrix{} : of_query});
      if (sources.end() == work_.sources() || (work_.options.is_causal && targets.end() <= sources.end()))
        deliver(0, of_query);
      current.store(turn + 1, std::memory_order_release);
    }
    deliver(1, of_key);
    deliver(2, of_value);
  }

  std::vector<std::atomic<int64_t>> turns_;  // For each head and block of targets.
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

void attend(const Attention& work, ArrayRef<Buffer> buffers, Target target) {
  work.is_gradient() ? Backward(work, buffers, target).run() : Forward(work, buffers, target).run();
}

}  // namespace astern::kernels::cpu
