// Collectives on GPUs. NCCL is loaded on first use, and the functions here throw an `Error` if it is missing.
#pragma once

#include <memory>

#include "nn/parallel/transport.h"

namespace astern::distributed::nccl {

/// An NCCL connection from one GPU to the other ranks' GPUs. The destructor aborts it, unless it has been closed.
class Link {
 public:
  virtual ~Link() = default;

  virtual Device device() const = 0;

  /// Starts a collective. It runs after the work that is already queued on the GPU, and concurrently with later work.
  virtual std::shared_ptr<AsyncOperation> begin(const Collective& collective) = 0;

  /// Closes the link. Call it only when all its collectives are done. It may wait for the other ranks.
  virtual void close() noexcept = 0;
  /// Stops the link's collectives, even if they are unfinished.
  virtual void abort() noexcept = 0;
};

/// Returns the id by which the ranks find each other, as bytes on the CPU. One rank generates the id. The others pass
/// `is_blank`, and get zeros of the same size.
Tensor make_id(bool is_blank);

/// Connects `device` to the other ranks, and blocks until every rank has joined.
std::unique_ptr<Link> connect(const Tensor& id, int rank, int size, Device device);

}  // namespace astern::distributed::nccl
