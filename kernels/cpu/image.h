#pragma once

#include <cstddef>
#include <string_view>

namespace astern::kernels::cpu {

/// An object file from the generator, linked into this process for as long as this lives. It takes one memory mapping.
class Image {
 public:
  using Entry = bool (*)(void*);

  /// Throws an `Error` if the file is not such an object, or if no memory can be made executable.
  explicit Image(std::string_view object);
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image();

  Entry entry() const { return entry_; }

 private:
  void* memory_;
  size_t bytes_;
  Entry entry_;
};

/// The address of a function of the C library, the compiler's runtime or SLEEF. Throws if there is none.
void* find_library_function(const char* name);

}  // namespace astern::kernels::cpu
