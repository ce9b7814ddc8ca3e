#include "core/cuda/staging.h"

#include <cstring>

#include "core/check.h"

namespace astern::cuda {
namespace {

constexpr int64_t kCopyAlignment = 256;

}  // namespace

void Staging::upload(void* to, const void* from, int64_t bytes) {
  ASTERN_ASSERT(bytes <= kBufferBytes);
  const std::lock_guard lock(mutex_);
  for (Buffer& buffer : buffers_) open(buffer);
  if (used_bytes_ + bytes > kBufferBytes) {
    ASTERN_CALL(driver(), cuEventRecord, buffers_[current_].read, kStream);
    ASTERN_CALL(driver(), cuEventSynchronize, buffers_[1 - current_].read);
    current_ = 1 - current_;
    used_bytes_ = 0;
  }
  char* staged = static_cast<char*>(buffers_[current_].data) + used_bytes_;
  std::memcpy(staged, from, bytes);
  ASTERN_CALL(driver(), cuMemcpyHtoDAsync, address_of(to), staged, bytes, kStream);
  used_bytes_ += (bytes + kCopyAlignment - 1) & -kCopyAlignment;
}

void Staging::open(Buffer& buffer) {
  if (buffer.data == nullptr) ASTERN_CALL(driver(), cuMemAllocHost, &buffer.data, kBufferBytes);
  if (buffer.read == nullptr) ASTERN_CALL(driver(), cuEventCreate, &buffer.read, CU_EVENT_DISABLE_TIMING);
}

}  // namespace astern::cuda
