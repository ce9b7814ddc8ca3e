#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "astern/core/dtype.h"
#include "core/layout.h"
#include "core/storage.h"

namespace astern {

/// Strided data with no autograd state: a layout over shared storage. Copying an Array copies no elements.
class Array {
 public:
  /// Makes an undefined array, which has no storage.
  Array() = default;
  Array(std::shared_ptr<Storage> storage, Dtype dtype, Layout layout)
      : storage_(std::move(storage)), layout_(std::move(layout)), dtype_(dtype) {}

  /// Allocates real, uninitialised memory, even while a trace is being recorded. Ops use `prim::empty` instead.
  static Array allocate(Dtype dtype, Layout layout, Device device);
  /// Makes an array that has a layout, but no data and no trace. It describes an array that is yet to be made.
  static Array outline(Dtype dtype, Layout layout, Device device);
  /// A 0-dim constant of `value.type()`. It costs no allocator call, and any trace may use it.
  static Array number(const Scalar& value);

  bool defined() const { return storage_ != nullptr; }
  bool is_fake() const { return storage_->is_fake(); }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  Device device() const { return storage_->device(); }
  Dtype dtype() const { return dtype_; }
  int64_t element_size() const { return static_cast<int64_t>(elementSize(dtype_)); }

  const Layout& layout() const { return layout_; }
  IntArrayRef sizes() const { return layout_.sizes; }
  IntArrayRef strides() const { return layout_.strides; }
  int64_t dim() const { return layout_.dim(); }
  int64_t numel() const { return layout_.numel(); }

  /// Returns a view of the same storage. `layout` must fit within that storage.
  Array view(Layout layout) const { return {storage_, dtype_, std::move(layout)}; }

  /// The first element, or null if the storage has no memory. Ops use `prim::read_data`.
  void* data() const {
    auto* base = static_cast<char*>(storage_->data());
    return base != nullptr ? base + layout_.offset * element_size() : nullptr;
  }

 private:
  std::shared_ptr<Storage> storage_;
  Layout layout_;
  Dtype dtype_ = kFloat32;
};

/// The bytes from an array's first element to its last. `from_blob` can put two storages on the same memory, so
/// exposed ones are compared by address. Any other storage is an address space of its own.
struct Footprint {
  explicit Footprint(const Array& array);
  /// The footprint of `bytes` of real memory at `data`.
  Footprint(const void* data, int64_t bytes) : space(0), begin(reinterpret_cast<uintptr_t>(data)), end(begin + bytes) {}

  bool overlaps(const Footprint& other) const {
    return space == other.space && std::max(begin, other.begin) < std::min(end, other.end);
  }

  uintptr_t space;
  uintptr_t begin;
  uintptr_t end;
};

struct MemoryUse {
  Footprint footprint;
  bool is_written;
};

/// Whether memory that one of the uses writes is also part of another use.
bool writes_shared_memory(std::vector<MemoryUse> uses);

}  // namespace astern
