// The kernels of a program. The launches of an unrolled loop do the same few pieces of work again and again, and share
// one kernel for each.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "compiler/schedule.h"

namespace astern::compiler {

class KernelTable {
 public:
  struct Entry {
    kernels::Work work;
    Device device;
    std::unique_ptr<const kernels::Kernel> kernel = nullptr;  // It may be null until `prepare`.
  };

  /// The entry lasts as long as the table.
  const Entry& add(const Launch& launch, const Dataflow& dataflow);

  /// Called after the last `add`. Each back end is given all of its work in one call.
  void prepare(kernels::Backend& host_backend);

 private:
  std::deque<Entry> entries_;
  std::unordered_multimap<size_t, const Entry*> by_hash_;
};

}  // namespace astern::compiler
