#include "kernels/linalg/lapack.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <string>

#include "core/allocator.h"
#include "core/check.h"
#include "core/fork.h"
#include "core/shared_library.h"
#include "kernels/config.h"

namespace astern::kernels::linalg {
namespace {

ProcessMutex one_caller;  // The serial build has buffers that it does not guard.

void* find(const std::string& symbol) {
  static const auto& library = *new SharedLibrary("OpenBLAS", {ASTERN_OPENBLAS}, "; qr, eigh, svd and lstsq need it");
  return library.find(symbol.c_str());
}

// Fortran takes every argument by address.
template <class T>
auto by_address(const T& argument) {
  if constexpr (std::is_pointer_v<T>) {
    return argument;
  } else {
    return &argument;
  }
}

// Calls the routine for `T`s, and returns its status. The last arguments give the length of each one-letter option.
template <class T, class... Args>
int call(const char* name, const Args&... args) {
  using Routine = void (*)(decltype(by_address(args))..., int*, size_t, size_t);
  const auto routine = reinterpret_cast<Routine>(find((sizeof(T) == sizeof(float) ? "s" : "d") + std::string(name)));
  const std::lock_guard lock(one_caller);
  int status = 0;
  routine(by_address(args)..., &status, 1, 1);
  ASTERN_ASSERT(status >= 0);
  return status;
}

template <class T>
class Room {
 public:
  explicit Room(int64_t count) : block_(count * static_cast<int64_t>(sizeof(T))) {}
  T* data() const { return static_cast<T*>(block_.data()); }

 private:
  memory::Block block_;
};

// Calls `run(workspace, length)` once to ask for the length, and again to work.
template <class T>
int with_workspace(FunctionRef<int(T*, int)> run) {
  T wanted = 0;
  run(&wanted, -1);
  const double length = std::ceil(wanted * (1 + 1e-6));  // A float may have rounded it down.
  if (length < 1 || length > std::numeric_limits<int>::max()) fail("the matrix is too large for LAPACK's 32-bit sizes");
  return run(Room<T>(static_cast<int64_t>(length)).data(), static_cast<int>(length));
}

template <class T>
bool is_finite(const Dense<T>& a, bool only_lower) {
  bool all = true;
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < (only_lower ? i + 1 : a.columns); ++j) all &= std::isfinite(a(i, j));
  }
  return all;
}

// LAPACK's matrices are column-major, so each is the transpose of the row-major one in the same memory.

template <class T>
void qr(const MatrixRoutine& routine, const Machine<T>& machine, const Dense<T>& a, T* r, T* q) {
  const int m = static_cast<int>(a.rows), n = static_cast<int>(a.columns), k = std::min(m, n),
            kept = routine.is_full ? m : k;
  const Room<T> room(a.rows * a.columns), scales(k);
  const Dense<T> factors = Dense<T>::packed(room.data(), n, m).transposed(), upper = Dense<T>::packed(r, kept, n);
  machine.copy(a, factors);
  with_workspace<T>(
      [&](T* work, int length) { return call<T>("geqrf_", m, n, factors.data, m, scales.data(), work, length); });
  machine.copy(factors.some_rows(0, kept), upper);
  for (int i = 1; i < kept; ++i) std::fill_n(&upper(i, 0), std::min(i, n), 0);
  std::copy_n(factors.data, a.rows * k, q);
  with_workspace<T>(
      [&](T* work, int length) { return call<T>("orgqr_", m, kept, k, q, m, scales.data(), work, length); });
}

template <class T>
int eigh(const MatrixRoutine& routine, const Machine<T>& machine, const Dense<T>& a, void* const* results) {
  const int n = static_cast<int>(a.rows), num_integers = 3 + 5 * n;
  const Room<T> room(routine.has_vectors ? 0 : a.rows * a.rows);
  const Room<int> integers(num_integers);
  const Dense<T> vectors = Dense<T>::packed(routine.has_vectors ? results[2] : room.data(), n, n).transposed();
  machine.copy(a, vectors);
  return with_workspace<T>([&](T* work, int length) {
    return call<T>("syevd_", routine.has_vectors ? 'V' : 'N', 'L', n, vectors.data, n, results[0], work, length,
                   integers.data(), num_integers);
  });
}

template <class T>
int svd(const MatrixRoutine& routine, const Machine<T>& machine, const Dense<T>& a, void* const* results) {
  const int m = static_cast<int>(a.rows), n = static_cast<int>(a.columns), k = std::min(m, n);
  const int width = !routine.has_vectors ? 1
                    : routine.is_full    ? m
                                         : k,
            height = !routine.has_vectors ? 1
                     : routine.is_full    ? n
                                          : k;
  const Room<T> room(a.rows * a.columns), left(a.rows * width), right(a.columns * height);
  const Room<int> integers(8 * int64_t{k});
  machine.copy(a, Dense<T>::packed(room.data(), n, m).transposed());
  const char job = !routine.has_vectors ? 'N' : routine.is_full ? 'A' : 'S';
  const int status = with_workspace<T>([&](T* work, int length) {
    return call<T>("gesdd_", job, m, n, room.data(), m, results[0], left.data(), m, right.data(), height, work, length,
                   integers.data());
  });
  if (!routine.has_vectors) return status;
  machine.copy(Dense<T>::packed(left.data(), width, m).transposed(), Dense<T>::packed(results[2], m, width));
  machine.copy(Dense<T>::packed(right.data(), n, height).transposed(), Dense<T>::packed(results[3], height, n));
  return status;
}

}  // namespace

template <class T>
void decompose(const MatrixRoutine& routine, const Machine<T>& machine, const Dense<T>& a, void* const* results) {
  using enum MatrixRoutine::Kind;
  if (routine.kind == kQr) return qr(routine, machine, a, static_cast<T*>(results[0]), static_cast<T*>(results[1]));
  const bool has_failed = !is_finite(a, routine.kind == kEigh) ||
                          (routine.kind == kEigh ? eigh<T> : svd<T>)(routine, machine, a, results) != 0;
  *static_cast<int32_t*>(results[1]) = has_failed ? 1 : 0;
  if (!has_failed) return;
  for (size_t i = 0; const auto& [rows, columns, dtype] : routine.results()) {
    if (dtype != kInt32) std::fill_n(static_cast<T*>(results[i]), rows * columns, std::numeric_limits<T>::quiet_NaN());
    ++i;
  }
}

template <class T>
void solve_least_squares(const Machine<T>& machine, const Dense<T>& a, const Dense<T>& b, double rcond,
                         void* const* results) {
  const int m = static_cast<int>(a.rows), n = static_cast<int>(a.columns), r = static_cast<int>(b.columns),
            height = std::max(m, n);
  const Room<T> factors(a.rows * a.columns), sides(height * b.columns);
  const Room<int> pivots(n);
  const Dense<T> both = Dense<T>::packed(sides.data(), r, height).transposed(), x = Dense<T>::packed(results[0], n, r);
  int rank = 0;
  const bool is_sound = is_finite(a, /*only_lower=*/false);
  if (is_sound) {
    machine.copy(a, Dense<T>::packed(factors.data(), n, m).transposed());
    std::fill_n(sides.data(), height * b.columns, 0);
    machine.copy(b, both.some_rows(0, m));
    std::fill_n(pivots.data(), n, 0);  // Any column may move.
    with_workspace<T>([&](T* work, int length) {
      return call<T>("gelsy_", m, n, r, factors.data(), m, sides.data(), height, pivots.data(), static_cast<T>(rcond),
                     &rank, work, length);
    });
    machine.copy(both.some_rows(0, n), x);
  } else {
    std::fill_n(x.data, x.rows * x.columns, std::numeric_limits<T>::quiet_NaN());
  }
  *static_cast<int32_t*>(results[1]) = is_sound ? 0 : 1;
  *static_cast<int64_t*>(results[2]) = rank;
}

template void solve_least_squares(const Machine<float>&, const Dense<float>&, const Dense<float>&, double,
                                  void* const*);
template void solve_least_squares(const Machine<double>&, const Dense<double>&, const Dense<double>&, double,
                                  void* const*);
template void decompose(const MatrixRoutine&, const Machine<float>&, const Dense<float>&, void* const*);
template void decompose(const MatrixRoutine&, const Machine<double>&, const Dense<double>&, void* const*);

}  // namespace astern::kernels::linalg
