// Every rank runs every test, in the same order.
#pragma once

#include <atomic>

#include "astern/distributed.h"
#include "test/support/autograd.h"
#include "test/support/device.h"

namespace astern::test {

namespace dist = distributed;

/// Joins the process group, if that has not been done.
struct Ranks {
  Ranks();

  /// Whether all ranks have the same bits.
  static bool agree_on(const Tensor& tensor);

  int rank, size;
  Device device = kCPU;  // Of the chosen kind. No two ranks of a machine share a GPU.
};

/// The all-reduces of floating-point data that have gone through MPI so far.
struct Traffic {
  std::atomic<int64_t> begun = 0, finished = 0, bytes = 0;
};
Traffic& traffic();

}  // namespace astern::test
