#include "nn/parallel/communicator.h"

#include <exception>

#include "astern/engine/ops/factories.h"
#include "astern/engine/ops/rearrangements.h"
#include "core/check.h"
#include "core/log.h"

namespace astern::distributed {

using Kind = Collective::Kind;

Communicator::Communicator(std::shared_ptr<ProcessGroup> group)
    : group_(std::move(group)), mpi_comm_(group_->first()), id_(group_->open_communicator()) {}

Communicator::Communicator(Communicator& parent, std::string_view what) : group_(parent.group_) {
  group_->count(parent.id_, what);
  mpi_comm_ = group_->duplicate(parent.mpi_comm_, parent.id_, what);
  id_ = group_->open_communicator();
}

Communicator::~Communicator() {
  group_->close_communicator(id_);
  const bool is_sound = mpi::is_running() && unfinished_.empty() && !group_->has_failed();
  if (link_ && is_sound && std::uncaught_exceptions() == 0) link_->close();
  if (!is_sound || id_ == 0) return;
  try {
    mpi::call("MPI_Comm_free", [&] { return MPI_Comm_free(&mpi_comm_); });
  } catch (const Error& error) {
    logging::warn_of_use(error.what());
  }
}

Device Communicator::device_for(Device device, std::string_view what) {
  if (device.is_cpu()) return device;
  if (!link_) {
    // NCCL waits for the other ranks with no timeout. After a gather, all are known to be on their way.
    const Tensor id = all_gather(nccl::make_id(/*is_blank=*/group_->rank() != 0), what)[0];
    link_ = nccl::connect(id, group_->rank(), group_->size(), device);
  }
  return link_->device();
}

void Communicator::begin(const Collective& collective, std::string_view what) {
  if (collective.from.numel() == 0) return;
  group_->count(id_, what);
  unfinished_.push_back(collective.to.is_cuda() ? link_->begin(collective) : mpi::begin(collective, mpi_comm_));
}

void Communicator::begin_all_reduce(const Tensor& from, const Tensor& to, ReduceOp op, std::string_view what) {
  const variable_list sources = from.split(kMostInMessage), targets = to.split(kMostInMessage);
  for (size_t i = 0; i < sources.size(); ++i) begin({Kind::kAllReduce, sources[i], targets[i], op}, what);
}

void Communicator::finish(std::string_view what) try {
  for (const std::shared_ptr<AsyncOperation>& operation : unfinished_) group_->wait(*operation, id_, what);
  unfinished_.clear();
} catch (const Error&) {
  if (link_) link_->abort();  // Otherwise NCCL's kernels would spin for ever, and block whoever waits for the GPU.
  throw;
}

Tensor Communicator::flat_copy(const Tensor& tensor, Dtype dtype, std::string_view what) {
  const Device device = device_for(tensor.device(), what);
  return empty(tensor.sizes(), TensorOptions(dtype).device(device)).copy_(tensor.detach()).view({tensor.numel()});
}

Tensor Communicator::all_reduce(const Tensor& tensor, ReduceOp op, std::string_view what) {
  // MPI has no arithmetic on bools or narrow floats, and some builds saturate sums of bytes.
  const Tensor from = flat_copy(tensor, wide(promote_types(tensor.scalar_type(), kInt64)), what), to = empty_like(from);
  begin_all_reduce(from, to, op == ReduceOp::kAvg ? ReduceOp::kSum : op, what);
  finish(what);
  return (op == ReduceOp::kAvg ? to.div_(group_->size()) : to).view(tensor.sizes());
}

Tensor Communicator::broadcast(const Tensor& tensor, int source, std::string_view what) {
  const Tensor flat = flat_copy(tensor, tensor.scalar_type(), what);
  for (const Tensor& piece : flat.split(kMostInMessage)) begin({Kind::kBroadcast, piece, piece, {}, source}, what);
  finish(what);
  return flat.view(tensor.sizes());
}

Tensor Communicator::all_gather(const Tensor& tensor, std::string_view what) {
  variable_list gathered;
  for (const Tensor& piece : flat_copy(tensor, tensor.scalar_type(), what).split(kMostInMessage)) {
    gathered.push_back(empty({group_->size(), piece.numel()}, piece.options()));
    begin({Kind::kAllGather, piece, gathered.back()}, what);
  }
  finish(what);
  std::vector<int64_t> sizes = tensor.sizes().vec();
  sizes.insert(sizes.begin(), group_->size());
  return (gathered.size() == 1 ? gathered[0] : cat(gathered, 1)).view(sizes);
}

}  // namespace astern::distributed
