// Checking that all ranks are about to do the same. MPI itself would hang, or mix up their data.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nn/parallel/channel.h"

namespace astern::distributed {

/// A collective. Unless every rank gives the same items, all throw an error of the form "`what`: rank 0 `verb` an item,
/// but rank 2 `verb` another".
void check_same(Channel& channel, const std::vector<std::string>& items, std::string_view what, std::string_view verb);

/// Such as "float32 [2, 3] on a GPU". Ranks differ in the index of theirs.
std::string outline(const Tensor& tensor);

}  // namespace astern::distributed
