#include "astern/core/dtype.h"

#include <atomic>
#include <ostream>

#include "core/check.h"

namespace astern {
namespace {

std::atomic<Dtype> default_dtype = kFloat32;

}  // namespace

Dtype get_default_dtype() { return default_dtype.load(std::memory_order_relaxed); }

void set_default_dtype(Dtype dtype) {
  if (!isFloatingType(dtype)) fail("set_default_dtype: the default must be floating-point, not {}", dtype);
  default_dtype = dtype;
}

const char* toString(Dtype dtype) { return detail::kDtypeTraits.at(static_cast<size_t>(dtype)).torch_name; }

std::ostream& operator<<(std::ostream& out, Dtype dtype) { return out << toString(dtype); }

}  // namespace astern
