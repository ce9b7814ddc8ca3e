#include "core/small_objects.h"

#include <array>

#include "core/per_thread.h"

namespace astern {
namespace {

constexpr size_t kStep = 32, kLargest = 512;
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMostBytesKept = 0;  // Reuse would hide a use after free.
#else
constexpr size_t kMostBytesKept = size_t{8} << 20;
#endif

struct Spare {
  Spare* next;
};

struct SpareLists {
  std::array<Spare*, kLargest / kStep + 1> first = {};
  size_t room =
      0;  // In bytes. It is 0 until the thread has arranged to release the lists when it ends, and again after.
  bool has_begun = false;
};
constinit thread_local SpareLists spares;

struct ReleaseAtExit {
  ReleaseAtExit() { spares.room = kMostBytesKept; }
  ReleaseAtExit(const ReleaseAtExit&) = delete;
  ReleaseAtExit& operator=(const ReleaseAtExit&) = delete;
  ~ReleaseAtExit() {
    release_small_objects();
    spares.room = 0;
  }
};

size_t steps_in(size_t bytes) { return (bytes + kStep - 1) / kStep; }

}  // namespace

void* allocate_small(size_t bytes) {
  if (bytes > kLargest) return ::operator new(bytes);
  const size_t steps = steps_in(bytes);
  if (Spare* spare = spares.first[steps]) [[likely]] {
    spares.first[steps] = spare->next;
    __builtin_prefetch(spare->next, /*rw=*/1);
    spares.room += steps * kStep;
    return spare;
  }
  if (!std::exchange(spares.has_begun, true)) per_thread<ReleaseAtExit>();
  return ::operator new(steps * kStep);
}

void free_small(void* object, size_t bytes) noexcept {
  const size_t steps = steps_in(bytes);
  if (bytes > kLargest || spares.room < steps * kStep) return ::operator delete(object);
  spares.first[steps] = new (object) Spare{spares.first[steps]};
  spares.room -= steps * kStep;
}

void release_small_objects() {
  for (size_t steps = 0; steps < spares.first.size(); ++steps) {
    for (Spare*& first = spares.first[steps]; first != nullptr; spares.room += steps * kStep) {
      ::operator delete(std::exchange(first, first->next));
    }
  }
}

}  // namespace astern
