// NVIDIA's libraries are loaded on first use, so that one build runs with and without them.
#pragma once

#include "core/shared_library.h"

namespace astern::cuda {

/// One of NVIDIA's libraries.
class Library : public SharedLibrary {
 public:
  /// Looks for `lib<name>.so.<major>` where the system does, and then in the toolkit that astern was built with.
  Library(const char* title, const char* name, int major);
};

/// Loads NVRTC on first use. Without that compiler no GPU can be used.
const Library& nvrtc_library();
/// Whether `exit` has begun to destroy NVRTC's statics, after which compiling would crash. It covers the statics that
/// existed when NVRTC was loaded, or at the latest call of `watch_nvrtc`.
bool has_nvrtc_shut_down();
void watch_nvrtc();

const Library& cudnn_library();

}  // namespace astern::cuda

/// Calls a function that `table` has declared with `ASTERN_IMPORT`, and passes its status to `table.check`, which
/// throws unless that is success.
#define ASTERN_CALL(table, function, ...) (table).check((table).function(__VA_ARGS__), #function)
