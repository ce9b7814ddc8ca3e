#pragma once

#include <cstddef>
#include <memory>

#include "astern/core/device.h"

#pragma GCC visibility push(default)
namespace astern {

/// A shared handle to the memory under a tensor and its views. It keeps that memory alive.
class StorageHandle {
 public:
  /// For the library.
  explicit StorageHandle(std::shared_ptr<void> storage) : storage_(std::move(storage)) {}

  /// The first byte, which is `storage_offset()` elements before a tensor's own. It has the effects of `data_ptr`.
  void* mutable_data() const;
  const void* data() const { return mutable_data(); }
  /// The same, in the form that LibTorch's `data_ptr().get()` needs.
  std::shared_ptr<void> data_ptr() const { return {storage_, mutable_data()}; }

  /// The whole memory's size and place.
  size_t nbytes() const;
  Device device() const;
  /// Whether both are handles to the same memory.
  bool is_alias_of(const StorageHandle& other) const { return storage_ == other.storage_; }

 private:
  std::shared_ptr<void> storage_;
};

}  // namespace astern
#pragma GCC visibility pop
