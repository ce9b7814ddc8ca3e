// LibTorch's process-wide settings, and its queries about devices and libraries.
#pragma once

#include <atomic>
#include <string>

#include "astern/core/cuda.h"
#include "astern/engine/generator.h"

#pragma GCC visibility push(default)
namespace astern {

/// Whether there is a GPU or a library that astern can use. It uses none but CUDA and cuDNN.
inline bool hasCUDA() { return cuda::is_available(); }
inline bool hasMPS() { return false; }
inline bool hasXPU() { return false; }
inline bool hasMKL() { return false; }
inline bool hasMKLDNN() { return false; }
inline bool hasOpenMP() { return false; }
inline size_t getNumGPUs() { return static_cast<size_t>(cuda::device_count()); }

namespace mps {
inline bool is_available() { return false; }
}  // namespace mps
namespace xpu {
inline bool is_available() { return false; }
}  // namespace xpu

/// Apart from TF32, each setting is remembered, and changes nothing. That is safe for these: astern is always
/// deterministic, and sums in float32 whatever it is allowed.
class Context {
 public:
  /// Whether a GPU's float32 products, and its convolutions, may round their operands to ten bits of fraction. Both
  /// start off. A precision of "high" or "medium" turns the first on, "highest" turns it off, and any other throws.
  void setAllowTF32CuBLAS(bool on);
  bool allowTF32CuBLAS() const;
  void setAllowTF32CuDNN(bool on);
  bool allowTF32CuDNN() const;
  void setFloat32MatmulPrecision(const std::string& name);

  /// Permissions to be quicker, at some cost in precision or repeatability.
  void setBenchmarkCuDNN(bool on) { benchmarks_ = on; }
  bool benchmarkCuDNN() const { return benchmarks_; }
  void setAllowFP16ReductionCuBLAS(bool on) { half_sums_ = on; }
  bool allowFP16ReductionCuBLAS() const { return half_sums_; }
  void setAllowBF16ReductionCuBLAS(bool on) { bfloat16_sums_ = on; }
  bool allowBF16ReductionCuBLAS() const { return bfloat16_sums_; }

  /// Demands for repeatable results.
  void setDeterministicCuDNN(bool on) { deterministic_convolutions_ = on; }
  bool deterministicCuDNN() const { return deterministic_convolutions_; }
  void setDeterministicAlgorithms(bool on, bool /*warn_only*/ = false) { deterministic_ = on; }
  bool deterministicAlgorithms() const { return deterministic_; }

  /// Which libraries may be used. astern chooses for itself.
  void setUserEnabledCuDNN(bool on) { cudnn_ = on; }
  bool userEnabledCuDNN() const { return cudnn_; }
  void setUserEnabledMkldnn(bool on) { mkldnn_ = on; }
  bool userEnabledMkldnn() const { return mkldnn_; }

  /// Returns false, which tells the caller that it is not supported.
  static bool setFlushDenormal(bool /*on*/) { return false; }

  /// As the functions above.
  static bool hasCUDA() { return astern::hasCUDA(); }
  static bool hasCuDNN() { return cuda::cudnn_is_available(); }
  static bool hasMPS() { return astern::hasMPS(); }
  static bool hasMKL() { return astern::hasMKL(); }
  static bool hasMKLDNN() { return astern::hasMKLDNN(); }
  static bool hasOpenMP() { return astern::hasOpenMP(); }

  /// All devices draw from one stream.
  static const Generator& defaultGenerator(Device /*device*/) { return default_generator(); }

 private:
  std::atomic<bool> benchmarks_ = false, half_sums_ = true, bfloat16_sums_ = true;
  std::atomic<bool> deterministic_convolutions_ = false, deterministic_ = false, cudnn_ = true, mkldnn_ = true;
};

/// The one context.
Context& globalContext();

/// Names the kind of generator for `make_generator`. There is only one.
struct CPUGeneratorImpl;
/// A new stream.
template <class Kind>
Generator make_generator(uint64_t seed = Generator::kDefaultSeed) {
  return Generator(seed);
}

namespace detail {
/// A new stream, and the default one.
inline Generator createCPUGenerator(uint64_t seed = Generator::kDefaultSeed) { return Generator(seed); }
inline const Generator& getDefaultCPUGenerator() { return default_generator(); }
}  // namespace detail

}  // namespace astern
#pragma GCC visibility pop
