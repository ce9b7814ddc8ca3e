// Objects behind opaque handles.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "test/cuda/emulator/stand_in.h"

namespace emulator {

// Above the handles that have a meaning of their own, such as CU_STREAM_LEGACY.
inline std::atomic<uintptr_t> next_handle = 0x100;

/// Handles are numbers that are never used twice, so the use of a destroyed one is always seen.
template <class Handle, class Object>
class Handles {
 public:
  static Handle add(std::shared_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(next_handle += 0x10);
    const std::lock_guard lock(table().mutex);
    table().objects.emplace(handle, std::move(object));
    return handle;
  }

  static std::shared_ptr<Object> get(Handle handle) {
    const std::lock_guard lock(table().mutex);
    const auto found = table().objects.find(handle);
    if (found == table().objects.end()) {
      misuse("the %s %p was destroyed, or never made", Object::kName, static_cast<void*>(handle));
    }
    return found->second;
  }

  static std::shared_ptr<Object> remove(Handle handle) {
    std::shared_ptr<Object> object = get(handle);
    const std::lock_guard lock(table().mutex);
    table().objects.erase(handle);
    return object;
  }

 private:
  struct Table {
    std::mutex mutex;
    std::unordered_map<Handle, std::shared_ptr<Object>> objects;
  };

  // Like all of the emulator's state it is never destroyed, since the destructors of a program's statics call in.
  static Table& table() {
    static Table& table = *new Table;
    return table;
  }
};

}  // namespace emulator
