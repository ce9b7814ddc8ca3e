// Exchanging values with Python's `torch.save` and `torch.load`.
#pragma once

#include <vector>

#include "astern/engine/ivalue.h"

#pragma GCC visibility push(default)
namespace astern {

/// The bytes of a file that `torch.load` reads, with `weights_only` too. Each tensor is saved as a contiguous copy on
/// the CPU.
std::vector<char> pickle_save(const IValue& value);

/// The value in the bytes of a file that `torch.save` wrote: tensors, numbers and strings, in lists, tuples and
/// dictionaries. Tensors come to the CPU, and keep their dtypes. Anything else causes an error
/// that names it, and no code from the file is ever run.
IValue pickle_load(const std::vector<char>& data);

}  // namespace astern
#pragma GCC visibility pop
