// Checking that all ranks are about to make the same call. If they did not, MPI would hang or mix up their data.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nn/parallel/communicator.h"

namespace astern::distributed {

/// This is a collective. Unless every rank gives the same items, all throw an error of the form "`what`: rank 0 `verb`
/// an item, but rank 2 `verb` another".
void check_same(Communicator& communicator, const std::vector<std::string>& items, std::string_view what,
                std::string_view verb);

/// Describes a tensor, as in "float32 [2, 3] on a GPU". The GPU's index is left out, since it differs between ranks.
std::string outline(const Tensor& tensor);

}  // namespace astern::distributed
