#pragma once

#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace astern::files {

/// Takes the next bytes of a file, or throws.
using Output = FunctionRef<void(std::string_view bytes)>;

/// Makes `path` hold what `write` gives, on disk, or else throws and leaves it as it was. A symbolic link is followed,
/// and an existing file's permissions are kept. A pipe or a device is simply written to.
void replace_file(const std::string& path, FunctionRef<void(Output)> write);

}  // namespace astern::files
