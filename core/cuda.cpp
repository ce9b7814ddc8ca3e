#include "astern/core/cuda.h"

#include "core/check.h"

namespace astern::cuda {

DeviceIndex device_count() { return 0; }
bool is_available() { return device_count() > 0; }
bool cudnn_is_available() { return is_available(); }

void manual_seed(uint64_t /*seed*/) {}
void manual_seed_all(uint64_t /*seed*/) {}

void synchronize(int64_t /*device_index*/) { fail("cuda::synchronize: no GPU is available"); }

}  // namespace astern::cuda
