// Errors that the documentation promises. They unwind to the entry point, which returns their status.
#pragma once

#include "test/cuda/emulator/stand_in.h"

namespace emulator {

template <class Status>
struct Refusal {
  Status status;
  const char* reason;  // Null for what is no fault of the caller's.
};

template <class Status>
[[noreturn]] void refuse(Status status, const char* reason = nullptr) {
  throw Refusal<Status>{status, reason};
}

template <class Status>
void require(bool condition, Status status, const char* reason) {
  if (!condition) refuse(status, reason);
}

/// Runs `body`. Zero is success in each of NVIDIA's libraries.
template <class Status, class Body>
Status status_of(const char* function, const Body& body) {
  try {
    body();
  } catch (const Refusal<Status>& refusal) {
    if (refusal.reason) explain(function, refusal.reason);
    return refusal.status;
  }
  return Status{};
}

}  // namespace emulator
