#include "astern/core/dtype.h"

#include <array>
#include <atomic>
#include <ostream>

#include "core/check.h"

namespace astern {
namespace {

std::atomic<Dtype> default_dtype = kFloat32;

}  // namespace

Dtype get_default_dtype() { return default_dtype.load(std::memory_order_relaxed); }

void set_default_dtype(Dtype dtype) {
  if (!isFloatingType(dtype)) fail("set_default_dtype: the default must be float32 or float64, not {}", dtype);
  default_dtype = dtype;
}

const char* toString(Dtype dtype) {
  constexpr std::array kNames{"Bool", "Byte", "Int", "Long", "Float", "Double", "ComplexFloat", "ComplexDouble"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::ostream& operator<<(std::ostream& out, Dtype dtype) { return out << toString(dtype); }

}  // namespace astern
