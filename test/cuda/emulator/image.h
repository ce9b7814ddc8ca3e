// What the stand-in for NVRTC gives out as a cubin: a header, and then a shared object for the host.
#pragma once

#include <cstdint>
#include <string_view>

namespace emulator {

struct ImageHeader {
  // Change the number when old images can no longer run, since caches on disk outlive a build.
  static constexpr std::string_view kMagic = "\177emulated cubin 1";

  char magic[24];
  uint64_t object_bytes;
  uint64_t checksum;  // Of the object.
  int32_t architecture;
  int32_t most_threads;
  int32_t parameter_bytes;
  char kernel[68];
};

/// PTX is the real text, and then this comment with the image in hexadecimal.
constexpr std::string_view kImageInPtx = "\n// emulated image: ";

/// FNV-1a.
inline uint64_t checksum_of(std::string_view bytes) {
  uint64_t hash = 0xcbf2'9ce4'8422'2325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100'0000'01b3;
  return hash;
}

}  // namespace emulator
