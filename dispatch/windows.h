// A dataflow's regions have constant offsets. To use elements whose offset is an input, it works on a copy of them,
// which is called a window.
#pragma once

#include "dispatch/perform.h"

namespace astern::dispatch {

/// All its arrays are fakes of this thread's recorder.
class Window {
 public:
  /// Copies the elements of `whole` that lie `offset`, which is 0-dim, past those of the region.
  Window(Array whole, const Array& offset, IntArrayRef sizes, const compiler::Region& region);

  const Array& copy() const { return copy_; }
  /// Where the region's elements lie in the copy.
  compiler::Region region() const;

  /// Writes the copy back, as it is now.
  void close() const;

 private:
  Array whole_, offset_;
  Layout origin_;
  Array copy_;
};

}  // namespace astern::dispatch
