#include "astern/engine/storage_handle.h"

#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "engine/access.h"

namespace astern {

StorageHandle Tensor::storage() const {
  dispatch::forbid_repeating("looks at a tensor's storage");
  return StorageHandle(engine::array_of(*this, "storage").storage());
}

void* StorageHandle::mutable_data() const {
  return prim::expose_data(
      Array(std::static_pointer_cast<Storage>(storage_), kUInt8, Layout::contiguous(static_cast<int64_t>(nbytes()))),
      "storage().data()");
}

size_t StorageHandle::nbytes() const { return static_cast<const Storage*>(storage_.get())->bytes(); }
Device StorageHandle::device() const { return static_cast<const Storage*>(storage_.get())->device(); }

}  // namespace astern
