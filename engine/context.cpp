#include "astern/engine/context.h"

#include "core/check.h"
#include "core/gpu.h"

namespace astern {

void Context::setAllowTF32CuBLAS(bool on) { gpu::tf32_in_products = on; }
bool Context::allowTF32CuBLAS() const { return gpu::tf32_in_products; }
void Context::setAllowTF32CuDNN(bool on) { gpu::tf32_in_convolutions = on; }
bool Context::allowTF32CuDNN() const { return gpu::tf32_in_convolutions; }

void Context::setFloat32MatmulPrecision(const std::string& name) {
  if (name != "highest" && name != "high" && name != "medium")
    fail(R"(setFloat32MatmulPrecision: expected "highest", "high" or "medium", but got "{}")", name);
  setAllowTF32CuBLAS(name != "highest");
}

Context& globalContext() {
  static constinit Context context;
  return context;
}

}  // namespace astern
