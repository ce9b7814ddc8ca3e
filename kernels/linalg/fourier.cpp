#include "kernels/linalg/fourier.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <vector>

#include "core/allocator.h"
#include "core/per_thread.h"
#include "kernels/divide_up.h"
#include "kernels/linalg/stockham.h"

namespace astern::kernels::linalg {
namespace {

// The table lasts until the thread's next call.
template <class T>
const std::complex<T>* roots_of_unity(int64_t n, bool is_inverse) {
  constexpr size_t kMostTables = 16;
  struct Tables : std::map<std::pair<int64_t, bool>, std::vector<std::complex<T>>> {};
  Tables& tables = per_thread<Tables>();
  if (tables.size() > kMostTables) tables.clear();
  std::vector<std::complex<T>>& roots = tables[{n, is_inverse}];
  const double step = (is_inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(n);
  for (int64_t k = std::ssize(roots); k < n; ++k) {
    roots.push_back(2 * k <= n ? std::complex<T>(std::polar(1.0, step * static_cast<double>(k)))
                               : std::conj(roots[n - k]));
  }
  return roots.data();
}

// The lines of the batch, as runs of evenly spaced ones.
template <class T>
struct Job {
  Job(const MatrixCall& call, ArrayRef<Buffer> buffers, const Machine<T>& tools)
      : routine(call.routine),
        machine(tools),
        outer(call.batch),
        strides(call.strides[0]),
        from(static_cast<T*>(buffers[0].data)),
        to(static_cast<T*>(buffers[2].data)),
        scale(static_cast<T>(*static_cast<const double*>(buffers[1].data))) {
    for (; !outer.empty(); outer.pop_back()) {
      const int64_t stride = strides[outer.size() - 1];
      if (run == 1) line_stride = stride;
      if (outer.back() > 1 && stride != run * line_stride) break;
      run *= outer.back();
    }
  }

  T* start_of(int64_t number) const {
    T* start = from;
    for (size_t d = outer.size(); d-- > 0; number /= outer[d]) start += number % outer[d] * strides[d];
    return start;
  }

  // A real transform of even length is done by a complex one of half that, whose terms are pairs of samples.
  bool is_to_real() const { return routine.n == 2 && !routine.is_full; }
  bool is_halved() const { return routine.r % 2 == 0 && (routine.n == 1 || is_to_real()); }
  int64_t length() const { return is_halved() ? routine.r / 2 : routine.r; }

  const MatrixRoutine& routine;
  const Machine<T>& machine;
  Dims outer;  // The dimensions that count the runs.
  IntArrayRef strides;
  int64_t run = 1, line_stride = 0;
  T *from, *to;
  T scale;
};

template <class T, int kBytes>
class Transformer {
 public:
  static constexpr int64_t kLanes = kBytes / sizeof(T);

  explicit Transformer(const Job<T>& job)
      : job_(job),
        length_(job.length()),
        table_(roots_of_unity<T>(job.routine.r, job.routine.is_inverse)),
        room_(2 * (length_ + 1) * static_cast<int64_t>(sizeof(Terms))),
        terms_(static_cast<Terms*>(room_.data())),
        spare_(terms_ + length_ + 1) {}

  // The last group of a run reaches back, so as to fill its lanes, but writes only its own lines.
  void transform_group(int64_t number) {
    const int64_t groups = divide_up(job_.run, kLanes), run = number / groups, own = number % groups * kLanes;
    const int64_t count = std::min(kLanes, job_.run), first = std::min(own, job_.run - count);
    load(job_.start_of(run) + first * job_.line_stride, count);
    if (job_.is_to_real()) weigh_conjugates();
    if (job_.is_to_real() && job_.is_halved()) fold();
    stockham(terms_, spare_, Roots<T>{table_, length_, job_.routine.r / length_});
    if (!job_.is_to_real() && job_.is_halved()) unfold();
    store(run * job_.run + own, own - first, count - (own - first));
  }

 private:
  using Terms = Term<T, kBytes>;
  using Lanes = typename Terms::Lanes;

  // Row `2 i` has the real parts of term `i`, and the next its imaginary parts.
  Dense<T> rows(int64_t count, int64_t lines, int64_t step = 1) const {
    return {reinterpret_cast<T*>(terms_), count, lines, step * kLanes, 1};
  }

  void load(T* start, int64_t lines) {
    const int64_t m = job_.routine.m, term_stride = job_.strides.end()[-2], part_stride = job_.strides.back();
    const bool is_real = job_.routine.n == 1;
    const bool has_gaps = lines < kLanes || (is_real && !job_.is_halved());
    std::fill(terms_ + (has_gaps ? 0 : is_real ? m / 2 : m), terms_ + length_ + 1, Terms{});
    if (is_real) {
      job_.machine.copy({start, m, lines, term_stride, job_.line_stride}, rows(m, lines, job_.is_halved() ? 1 : 2));
    } else if (term_stride == 2 * part_stride) {
      job_.machine.copy({start, 2 * m, lines, part_stride, job_.line_stride}, rows(2 * m, lines));
    } else if (lines == kLanes && job_.line_stride == 2 && part_stride == 1) {
      for (int64_t i = 0; i < m; ++i) separate(start + i * term_stride, terms_[i], std::make_index_sequence<kLanes>());
    } else {
      for (const int64_t part : {0, 1}) {
        Dense<T> target = rows(m, lines, 2);
        target.data += part * kLanes;
        job_.machine.copy({start + part * part_stride, m, lines, term_stride, job_.line_stride}, target);
      }
    }
  }

  template <size_t... kLane>
  static void separate(const T* numbers, Terms& term, std::index_sequence<kLane...> /*lanes*/) {
    Terms mixed;
    __builtin_memcpy(&mixed.real, numbers, kBytes);
    __builtin_memcpy(&mixed.imag, numbers + kLanes, kBytes);
    term = {__builtin_shufflevector(mixed.real, mixed.imag, (2 * kLane)...),
            __builtin_shufflevector(mixed.real, mixed.imag, (2 * kLane + 1)...)};
  }

  // `fold` counts each inner term twice, and the plain transform once.
  void weigh_conjugates() {
    const T weight = static_cast<T>(job_.routine.is_hermitian ? 2 : 1) / (job_.is_halved() ? 2 : 1);
    for (int64_t k = 1; weight != 1 && 2 * k < job_.routine.r; ++k) terms_[k] = terms_[k] * weight;
  }

  // From half a spectrum to that of the even samples plus i times the odd ones.
  void fold() {
    terms_[0].imag = terms_[length_].imag = Lanes{};
    for (int64_t k = 0; k < length_; ++k) {
      const Terms mirror = terms_[length_ - k].conjugate();
      spare_[k] = terms_[k] + mirror + ((terms_[k] - mirror) * table_[k]).times_i();
    }
    std::swap(terms_, spare_);
  }

  // The reverse.
  void unfold() {
    const Terms first = terms_[0];
    spare_[0] = {first.real + first.imag, Lanes{}};
    spare_[length_] = {first.real - first.imag, Lanes{}};
    for (int64_t k = 1; k < length_; ++k) {
      const Terms own = terms_[k] * static_cast<T>(0.5), mirror = terms_[length_ - k].conjugate() * static_cast<T>(0.5);
      spare_[k] = own + mirror - ((own - mirror) * table_[k]).times_i();
    }
    std::swap(terms_, spare_);
  }

  void store(int64_t line, int64_t first_lane, int64_t lines) {
    const MatrixRoutine::Shape shape = job_.routine.results()[0];
    const int64_t size = shape.rows * shape.columns, step = job_.is_to_real() && !job_.is_halved() ? 2 : 1;
    for (int64_t k = 0; job_.scale != 1 && k < divide_up(size * step, 2); ++k) terms_[k] = terms_[k] * job_.scale;
    job_.machine.copy(rows(size, kLanes, step).some_columns(first_lane, lines),
                      Dense<T>::packed(job_.to + line * size, lines, size).transposed());
  }

  const Job<T>& job_;
  int64_t length_;
  const std::complex<T>* table_;
  memory::Block room_;
  Terms *terms_, *spare_;
};

template <class T, int kBytes>
void transform_groups(const Job<T>& job, int64_t first, int64_t end) {
  Transformer<T, kBytes> transformer(job);
  for (int64_t group = first; group < end; ++group) transformer.transform_group(group);
}

// The same source, compiled for each width of vector.
#ifdef __x86_64__
#define ASTERN_WITH_INSTRUCTIONS(set) [[gnu::target(set), gnu::flatten]]
#else
#define ASTERN_WITH_INSTRUCTIONS(set)
#endif

template <class T>
[[gnu::flatten]] void with_16_bytes(const Job<T>& job, int64_t first, int64_t end) {
  transform_groups<T, 16>(job, first, end);
}
template <class T>
ASTERN_WITH_INSTRUCTIONS("avx2")
void with_32_bytes(const Job<T>& job, int64_t first, int64_t end) {
  transform_groups<T, 32>(job, first, end);
}
template <class T>
ASTERN_WITH_INSTRUCTIONS("avx512f")
void with_64_bytes(const Job<T>& job, int64_t first, int64_t end) {
  transform_groups<T, 64>(job, first, end);
}

}  // namespace

template <class T>
void transform_lines(const MatrixCall& call, ArrayRef<Buffer> buffers, const Machine<T>& machine) {
  constexpr int64_t kLeastBytes = 16, kMostInCache = 1 << 17, kSize = sizeof(T);  // There are four such planes.
  const Job<T> job(call, buffers, machine);
  int64_t bytes = machine.vector_bytes();
  while (bytes > kLeastBytes && (bytes >= 2 * job.run * kSize || bytes * job.length() > kMostInCache)) bytes /= 2;
  const auto transform = bytes == 64 ? with_64_bytes<T> : bytes == 32 ? with_32_bytes<T> : with_16_bytes<T>;
  const int64_t groups = checked_numel(job.outer, "fft") * divide_up(job.run, bytes / kSize);
  machine.share(groups, call.multiply_adds() / static_cast<double>(groups) / 2,
                [&](int64_t first, int64_t end) { transform(job, first, end); });
}

template void transform_lines(const MatrixCall&, ArrayRef<Buffer>, const Machine<float>&);
template void transform_lines(const MatrixCall&, ArrayRef<Buffer>, const Machine<double>&);

}  // namespace astern::kernels::linalg
