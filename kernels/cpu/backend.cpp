#include "kernels/backend.h"

namespace astern::kernels {

Backend& cpu_backend() { return reference_backend(); }

}  // namespace astern::kernels
