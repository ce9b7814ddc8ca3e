#include "test/cuda/emulator/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <vector>

#include "test/cuda/emulator/entry.h"

namespace emulator::heap {
namespace {

constexpr uintptr_t kChunkBytes = uintptr_t{1} << kChunkBits;

// The alignment that CUDA promises. Allocations get no more than that.
constexpr uintptr_t kAlignment = 256;

struct Allocation {
  int device;
  size_t bytes;
  std::vector<bool> poisoned;  // A chunk is filled when it is first opened, so unused memory costs nothing.
};

auto& allocations = *new std::map<uintptr_t, Allocation>;
auto& used = *new std::map<int, size_t>;
auto& open_chunks = *new std::vector<uintptr_t>;
int open_device = -1;
uintptr_t given_out = kChunkBytes;

void* map(uintptr_t address, size_t bytes, int protection) {
  void* start = mmap(reinterpret_cast<void*>(address), bytes, protection,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
  if (start == MAP_FAILED) misuse("cannot map %zu bytes: %s", bytes, std::strerror(errno));
  return start;
}

void protect(uintptr_t chunk, int protection) {
  if (mprotect(reinterpret_cast<void*>(chunk), kChunkBytes, protection) != 0) {
    misuse("cannot protect device memory: %s", std::strerror(errno));
  }
}

uintptr_t chunk_of(uintptr_t address) { return address & ~(kChunkBytes - 1); }
Window& window_of(uintptr_t chunk) { return windows[(chunk - base) >> kChunkBits]; }

// The allocation in whose chunks, or in the empty chunk after them, the address lies.
auto nearest(uintptr_t address) {
  auto found = allocations.upper_bound(address + kAlignment);
  if (found == allocations.begin()) return allocations.end();
  --found;
  const bool near = address - chunk_of(found->first) < (found->second.poisoned.size() + 1) * kChunkBytes;
  return near ? found : allocations.end();
}

}  // namespace

const uintptr_t base =
    chunk_of(reinterpret_cast<uintptr_t>(map(0, kReservedBytes + kChunkBytes, PROT_NONE))) + kChunkBytes;
Window* const windows =
    static_cast<Window*>(map(0, kReservedBytes / kChunkBytes * sizeof(Window), PROT_READ | PROT_WRITE));

void poison(void* start, size_t bytes) {
  auto* to = static_cast<char*>(start);
  size_t done = std::min(bytes, sizeof kPoison);
  if (done > 0) std::memcpy(to, &kPoison, done);
  for (; done < bytes; done *= 2) std::memcpy(to + done, to, std::min(done, bytes - done));
}

uintptr_t allocate(int device, size_t bytes) {
  if (bytes > capacity_of_device() - used[device]) refuse(CUDA_ERROR_OUT_OF_MEMORY);
  const size_t chunks = (kAlignment + bytes + kChunkBytes - 1) / kChunkBytes;
  const uintptr_t start = base + given_out + kAlignment;
  given_out += (chunks + 1) * kChunkBytes;
  if (given_out > kReservedBytes) misuse("cuMemAlloc: the emulator has run out of fresh addresses");
  allocations.emplace(start, Allocation{device, bytes, std::vector<bool>(chunks)});
  used[device] += bytes;
  return start;
}

int owner_of(uintptr_t address) {
  const auto found = allocations.find(address);
  return found == allocations.end() ? -1 : found->second.device;
}

void release(uintptr_t address) {
  close_all();
  const Allocation& allocation = allocations.at(address);
  map(chunk_of(address), allocation.poisoned.size() * kChunkBytes, PROT_NONE);
  used[allocation.device] -= allocation.bytes;
  allocations.erase(address);
}

size_t bytes_in_use(int device) { return used[device]; }

int device_at(uintptr_t address) {
  const auto found = nearest(address);
  return found == allocations.end() ? -1 : found->second.device;
}

std::string fault_in(int device, uintptr_t start, size_t bytes) {
  if (!contains(start)) return "is not device memory";
  const auto found = nearest(start);
  if (found == allocations.end()) return "was freed, or never allocated";
  const auto& [first, allocation] = *found;
  if (start < first || bytes > allocation.bytes || start - first > allocation.bytes - bytes) {
    return "is out of bounds: at offset " + std::to_string(static_cast<intptr_t>(start - first)) +
           " of an allocation of " + std::to_string(allocation.bytes) + " bytes";
  }
  if (allocation.device == device) return {};
  return "belongs to device " + std::to_string(allocation.device) + ", not " + std::to_string(device);
}

void open(int device, uintptr_t start, size_t bytes) {
  close_all_but(device);
  open_device = device;
  auto& [first, allocation] = *nearest(start);
  for (uintptr_t chunk = chunk_of(start); chunk < start + bytes; chunk += kChunkBytes) {
    if (window_of(chunk).end != 0) continue;
    protect(chunk, PROT_READ | PROT_WRITE);
    window_of(chunk) = {first, first + allocation.bytes};
    open_chunks.push_back(chunk);
    auto poisoned = allocation.poisoned[(chunk - chunk_of(first)) / kChunkBytes];
    if (!poisoned) poison(reinterpret_cast<void*>(chunk), std::min(kChunkBytes, first + allocation.bytes - chunk));
    poisoned = true;
  }
}

void close_all_but(int device) {
  if (device == open_device) return;
  for (const uintptr_t chunk : open_chunks) {
    protect(chunk, PROT_NONE);
    window_of(chunk) = {};
  }
  open_chunks.clear();
  open_device = -1;
}

}  // namespace emulator::heap
