#include "compiler/runtime/kernel_table.h"

#include <map>

#include "compiler/runtime/transfer.h"
#include "core/hash.h"

namespace astern::compiler {
namespace {

size_t hash_of(const Launch& launch, const Dataflow& dataflow) {
  uint64_t hash = launch.members.size();
  if (!launch.members.empty()) mix(hash, dataflow.nodes[launch.members[0]].extents);
  if (const auto* nest = std::get_if<kernels::LoopNest>(&launch.work)) mix(hash, nest->extents);
  for (const BufferAccess& access : launch.accesses) mix(hash, access.region.strides);
  return hash;
}

}  // namespace

const KernelTable::Entry& KernelTable::add(const Launch& launch, const Dataflow& dataflow) {
  if (launch.source) {
    const int64_t bytes = dataflow.nodes[launch.members[0]].size_in_bytes();
    return entries_.emplace_back(
        Entry{launch.work, launch.device, std::make_unique<TransferKernel>(*launch.source, launch.device, bytes)});
  }
  const uint64_t hash = hash_of(launch, dataflow);
  for (auto [known, end] = by_hash_.equal_range(hash); known != end; ++known) {
    if (known->second->device == launch.device && known->second->work == launch.work) return *known->second;
  }
  return *by_hash_.emplace(hash, &entries_.emplace_back(Entry{launch.work, launch.device}))->second;
}

void KernelTable::prepare(kernels::Backend& host_backend) {
  by_hash_ = {};
  std::map<kernels::Backend*, std::vector<Entry*>> batches;
  for (Entry& entry : entries_) {
    if (!entry.kernel)
      batches[entry.device.is_cpu() ? &host_backend : &kernels::gpu_backend(entry.device)].push_back(&entry);
  }
  for (const auto& [backend, batch] : batches) {
    std::vector<const kernels::Work*> works;
    works.reserve(batch.size());
    for (const Entry* entry : batch) works.push_back(&entry->work);
    std::vector<std::unique_ptr<const kernels::Kernel>> prepared = backend->prepare_all(works);
    for (size_t i = 0; i < batch.size(); ++i) batch[i]->kernel = std::move(prepared[i]);
  }
}

}  // namespace astern::compiler
