// Allocating, copying and filling.
#include <cstring>
#include <map>
#include <string>

#include "test/cuda/emulator/entry.h"
#include "test/cuda/emulator/heap.h"
#include "test/cuda/emulator/streams.h"

namespace emulator {
namespace {

DeviceRange range(const char* function, const char* operand, int device, CUdeviceptr start, size_t bytes) {
  return {function, operand, device, reinterpret_cast<const void*>(start), bytes};
}

void require_host_pointer(const void* pointer, size_t bytes) {
  require(bytes == 0 || (pointer && !heap::contains(reinterpret_cast<uintptr_t>(pointer))), CUDA_ERROR_INVALID_VALUE,
          "the host pointer is null, or points to device memory");
}

// The sizes of the host's page-locked ranges, by their starts.
auto& pinned = *new std::map<uintptr_t, size_t>;

bool is_pinned(uintptr_t address) {
  auto range = pinned.upper_bound(address);
  return range != pinned.begin() && (--range, address - range->first < range->second);
}

std::string read(const DeviceRange& from) { return {from.open(), from.bytes()}; }
void write(const DeviceRange& to, const std::string& bytes) { bytes.copy(to.open(), bytes.size()); }

Work copying(const char* function, const DeviceRange& to, const DeviceRange& from) {
  if (to.overlaps(from)) misuse("%s: the source and the destination overlap", function);
  // Through the host, because only one device's memory is open at a time.
  return [=] { write(to, read(from)); };
}

}  // namespace

DeviceRange::DeviceRange(const char* function, const char* operand, int device, const void* start, size_t bytes,
                         size_t alignment)
    : function_(function), operand_(operand), device_(device), start_(static_cast<const char*>(start)), bytes_(bytes) {
  if (bytes > 0 && reinterpret_cast<uintptr_t>(start) % alignment != 0) {
    misuse("%s: %s at %p is not aligned to %zu bytes", function, operand, start, alignment);
  }
  check();
}

void DeviceRange::check() const {
  if (bytes_ == 0) return;
  const std::lock_guard lock(driver_mutex());
  const std::string fault = heap::fault_in(device_, reinterpret_cast<uintptr_t>(start_), bytes_);
  if (fault.empty()) return;
  misuse("%s: %s takes %zu bytes at %p, which %s", function_, operand_, bytes_, static_cast<const void*>(start_),
         fault.c_str());
}

void* DeviceRange::open_bytes() const {
  check();
  if (bytes_ > 0) heap::open(device_, reinterpret_cast<uintptr_t>(start_), bytes_);
  return const_cast<char*>(start_);
}

void DeviceRange::scribble() const { heap::poison(open(), bytes_); }

bool DeviceRange::overlaps(const DeviceRange& other) const {
  return bytes_ > 0 && other.bytes_ > 0 && start_ < other.start_ + other.bytes_ && other.start_ < start_ + bytes_;
}

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return driver_call(__func__, [&] {
    const int device = context();
    require_safe_during_capture();
    require(address && bytes > 0, CUDA_ERROR_INVALID_VALUE, "the size is 0, or the pointer for the result is null");
    *address = heap::allocate(device, bytes);
    ++counts.allocations;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return driver_call(__func__, [&] {
    context();
    require_safe_during_capture();
    if (address == 0) return;
    const int device = heap::owner_of(address);
    require(device >= 0, CUDA_ERROR_INVALID_VALUE, "no live allocation starts at that address");
    finish_device(device);
    heap::release(address);
    ++counts.frees;
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return driver_call(__func__, [&] {
    output(free) = capacity_of_device() - heap::bytes_in_use(context());
    output(total) = capacity_of_device();
  });
}

CUresult cuMemAllocHost(void** start, size_t bytes) {
  return driver_call(__func__, [&] {
    context();
    require_safe_during_capture();
    output(start) = new char[bytes];
    pinned[reinterpret_cast<uintptr_t>(*start)] = bytes;
  });
}

CUresult cuMemHostRegister(void* start, size_t bytes, unsigned /*flags*/) {
  return driver_call(__func__, [&] {
    require_host_pointer(start, bytes);
    pinned[reinterpret_cast<uintptr_t>(start)] = bytes;
  });
}

CUresult cuMemHostUnregister(void* start) {
  return driver_call(__func__, [&] {
    require(pinned.erase(reinterpret_cast<uintptr_t>(start)) == 1, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
            "no registered range starts at that address");
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** results, CUdeviceptr address) {
  return driver_call(__func__, [&] {
    if (count == 1 && attributes[0] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
      output(static_cast<int*>(results[0])) = heap::device_at(address);
      return;
    }
    if (count != 1 || attributes[0] != CU_POINTER_ATTRIBUTE_MEMORY_TYPE) misuse("that attribute is not emulated");
    output(static_cast<unsigned*>(results[0])) = heap::contains(address) ? CU_MEMORYTYPE_DEVICE
                                                 : is_pinned(address)    ? CU_MEMORYTYPE_HOST
                                                                         : 0;
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream handle) {
  return driver_call(__func__, [&] {
    const auto stream = own_stream(handle);
    require_host_pointer(from, bytes);
    const DeviceRange target = range("cuMemcpyHtoDAsync", "the destination", stream->device, to, bytes);
    const auto* source = static_cast<const char*>(from);
    // Not even pageable memory is promised to have been read by the time that this returns.
    submit(stream, [=] { write(target, {source, bytes}); });
  });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return driver_call(__func__, [&] {
    const auto stream = own_stream(nullptr);
    require_safe_during_capture();
    require_host_pointer(to, bytes);
    const DeviceRange source = range("cuMemcpyDtoH", "the source", stream->device, from, bytes);
    submit(stream, [=] {
      if (bytes > 0) std::memcpy(to, source.open(), bytes);
    });
    finish(end_of(stream));
    ++counts.synchronizations;
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  return driver_call(__func__, [&] {
    const char* function = "cuMemcpyDtoDAsync";
    const auto stream = own_stream(handle);
    submit(stream, copying(function, range(function, "the destination", stream->device, to, bytes),
                           range(function, "the source", stream->device, from, bytes)));
  });
}

// It is ordered with the legacy streams of both contexts and of the current one. The host does not wait for it.
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes) {
  return driver_call(__func__, [&] {
    const char* function = "cuMemcpyPeer";
    const auto stream = own_stream(nullptr);
    require_safe_during_capture();
    const int devices[] = {device_of(to_context), device_of(from_context)};
    Work copy = copying(function, range(function, "the destination", devices[0], to, bytes),
                        range(function, "the source", devices[1], from, bytes));
    for (const int device : devices) wait(stream, mark(legacy_stream(device)));
    submit(stream, std::move(copy));
    const Position done = end_of(stream);
    for (const int device : devices) wait(legacy_stream(device), done);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream handle) {
  return driver_call(__func__, [&] {
    const auto stream = own_stream(handle);
    const DeviceRange target = range("cuMemsetD8Async", "the destination", stream->device, to, bytes);
    submit(stream, [=] {
      if (bytes > 0) std::memset(target.open(), value, bytes);
    });
  });
}

}  // extern "C"
}  // namespace emulator
