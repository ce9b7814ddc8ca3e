// Collectives on GPUs. NCCL is loaded on first use, and these throw an `Error` if it is missing.
#pragma once

#include <memory>

#include "nn/parallel/work.h"

namespace astern::distributed::nccl {

/// One GPU's connection to the other ranks'. Its destructor aborts it, unless it has been closed.
class Link {
 public:
  virtual ~Link() = default;

  virtual Device device() const = 0;

  /// Runs after the work that the GPU has been given so far, and beside what it is given later.
  virtual std::shared_ptr<Work> begin(const Collective& collective) = 0;

  /// For when all its work is done. It may wait for the other ranks.
  virtual void close() noexcept = 0;
  /// Ends its work, wherever that has got to.
  virtual void abort() noexcept = 0;
};

/// Bytes on the CPU, by which the ranks find each other. One rank makes them, and the others room for them.
Tensor make_id(bool is_blank);

/// Waits for every rank.
std::unique_ptr<Link> connect(const Tensor& id, int rank, int size, Device device);

}  // namespace astern::distributed::nccl
