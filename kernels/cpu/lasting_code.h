#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "core/dtypes.h"
#include "core/function_ref.h"
#include "kernels/cpu/generation.h"

namespace astern::kernels::cpu {

/// A library call's generated code for each dtype and target. It is made on first need, and never freed.
template <class Code>
class LastingCode {
 public:
  /// `make` may give null, and is then asked again next time. Of threads that make the code at once, the first wins.
  const Code* find(Dtype dtype, Target target, FunctionRef<std::unique_ptr<const Code>()> make) {
    std::atomic<const Code*>& slot = slots_.at(target.level()).at(static_cast<size_t>(dtype));
    const Code* known = slot.load();
    if (known != nullptr && !must_recheck_code()) return known;
    std::unique_ptr<const Code> fresh = make();
    if (known != nullptr) return known;
    return slot.compare_exchange_strong(known, fresh.get()) ? fresh.release() : known;
  }

 private:
  std::array<std::array<std::atomic<const Code*>, kNumDtypes>, Target::kMostLevels> slots_;
};

/// The same for code that reads one dtype, and writes the same or another.
template <class Code>
class LastingMixedCode {
 public:
  const Code* find(Dtype from, Dtype to, Target target, FunctionRef<std::unique_ptr<const Code>()> make) {
    return by_result_.at(static_cast<size_t>(to)).find(from, target, make);
  }

 private:
  std::array<LastingCode<Code>, kNumDtypes> by_result_;
};

}  // namespace astern::kernels::cpu
