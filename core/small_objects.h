// Memory for the handles, nodes and lists that every op makes. A step makes thousands, and frees them together, which
// is more than `malloc` keeps at hand. So each thread keeps what it frees, up to a limit, in a list for each size.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace astern {

/// Any thread may free what another has allocated.
void* allocate_small(size_t bytes);
void free_small(void* object, size_t bytes) noexcept;
/// Gives what this thread keeps back to `malloc`.
void release_small_objects();

template <class T>
struct SmallAllocator {
  using value_type = T;

  SmallAllocator() = default;
  template <class Other>
  SmallAllocator(const SmallAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_small(count * sizeof(T))); }
  void deallocate(T* objects, size_t count) noexcept { free_small(objects, count * sizeof(T)); }
  bool operator==(const SmallAllocator&) const = default;
};

template <class T>
using ShortList = std::vector<T, SmallAllocator<T>>;

/// As `std::make_shared`.
template <class T, class... Args>
std::shared_ptr<T> make_small(Args&&... args) {
  return std::allocate_shared<T>(SmallAllocator<T>(), std::forward<Args>(args)...);
}

}  // namespace astern
