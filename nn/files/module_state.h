// Copying a module's parameters and buffers to and from dictionaries and archives.
#pragma once

#include "astern/nn/files/archive.h"
#include "astern/nn/module.h"

namespace astern::serialize {

/// Throws unless the module can load the archive, and would use all of it.
void check_holds_only(const InputArchive& archive, const nn::Module& module);

}  // namespace astern::serialize
