#pragma once

namespace astern::cuda {

/// The architecture, such as 80, for which NVRTC is to compile so that the code runs on a GPU of that `architecture`,
/// such as 86. Throws an `Error` if NVRTC is missing, or knows none.
int target_for(int architecture);

}  // namespace astern::cuda
