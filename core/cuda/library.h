// NVIDIA's libraries are loaded on first use, so that one build runs with and without them.
#pragma once

#include <string>

namespace astern::cuda {

/// A shared library that was opened with `dlopen`. It is never unloaded.
class Library {
 public:
  /// Looks for `lib<name>.so.<major>` where the system does, and then in the toolkit that astern was built with. If it
  /// is in neither, this throws an `Error` that says `title` is missing.
  Library(const char* title, const char* name, int major);

  /// Throws an `Error` if there is no such symbol.
  void* find(const char* symbol) const;

 private:
  std::string file_;
  void* handle_;
};

/// Loads NVRTC on first use. Without that compiler no GPU can be used.
const Library& nvrtc_library();
/// Whether `exit` has begun to destroy NVRTC's statics, after which compiling would crash. It covers the statics that
/// existed when NVRTC was loaded, or at the latest call of `watch_nvrtc`.
bool has_nvrtc_shut_down();
void watch_nvrtc();

const Library& cudnn_library();

}  // namespace astern::cuda

#define ASTERN_QUOTE(text) #text

/// Declares a member that points to the function of that name in the member `library`. The headers rename many
/// functions by macros, which apply to the member, the symbol and the calls alike.
#define ASTERN_IMPORT(function) \
  decltype(&::function) const function = reinterpret_cast<decltype(&::function)>(library.find(ASTERN_QUOTE(function)))

/// Calls a function that `table` has declared with `ASTERN_IMPORT`, and passes its status to `table.check`, which
/// throws unless that is success.
#define ASTERN_CALL(table, function, ...) (table).check((table).function(__VA_ARGS__), #function)
