// Copies from the host that neither wait for the GPU nor depend on the caller's memory.
//
// The driver promises to have read an asynchronous copy's source only once the stream has got past it, and a
// synchronous copy waits for the stream. So the bytes are first copied to page-locked memory of the library's own.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>

#include "core/cuda/driver.h"

namespace astern::cuda {

/// Double buffering for one GPU: one buffer is filled while the GPU reads the other. Any thread may use it while that
/// GPU is current. It is never destroyed.
class Staging {
 public:
  static constexpr int64_t kBufferBytes = int64_t{8} << 20;

  /// Queues a copy of at most `kBufferBytes`. It waits only if the GPU is a whole buffer behind.
  void upload(void* to, const void* from, int64_t bytes);

 private:
  struct Buffer {
    void* data = nullptr;
    // An event that follows the last copy from `data`. It is out of date while this buffer is being filled.
    CUevent read = nullptr;
  };

  void open(Buffer& buffer);

  std::mutex mutex_;  // A forked child never takes it, since it cannot make the GPU current.
  std::array<Buffer, 2> buffers_;
  size_t current_ = 0;
  int64_t used_bytes_ = 0;  // How much of the current buffer is filled.
};

}  // namespace astern::cuda
