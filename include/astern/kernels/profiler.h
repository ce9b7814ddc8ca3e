#pragma once

#include <memory>
#include <string>

#pragma GCC visibility push(default)
namespace astern {

namespace kernels {
class Profile;
}

/// Until it is destroyed, times every kernel that any thread launches, eager or compiled. Profilers may overlap, and
/// their functions are thread-safe.
class Profiler {
 public:
  /// Starts timing at once.
  [[nodiscard]] Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// Returns a table with a row for each kernel and shape, the slowest first, which gives its calls, time, bytes and
  /// GFLOP/s. Each element that a kernel reads or writes counts once in its bytes, and a maths function counts as one
  /// operation.
  std::string table() const;

  /// Writes the first million launches for Perfetto or chrome://tracing. Throws if it cannot.
  void write_chrome_trace(const std::string& path) const;

 private:
  std::unique_ptr<kernels::Profile> profile_;
};

}  // namespace astern
#pragma GCC visibility pop
