#include "nn/parallel/replicated_tensors.h"

#include <cstring>
#include <map>
#include <unordered_map>
#include <utility>

#include "astern/engine/foreach.h"
#include "astern/engine/modes.h"
#include "astern/engine/ops/factories.h"
#include "core/check.h"
#include "nn/parallel/agreement.h"
#include "nn/parallel/grad_reducer.h"

namespace astern::distributed {
namespace {

// A message is sent once it holds this much, which bounds the memory that its copies take.
constexpr size_t kMessageBytes = size_t{16} << 20;

// Views of the consecutive parts of `flat`, in the shapes of `tensors`.
variable_list parts_of(const Tensor& flat, const variable_list& tensors) {
  variable_list parts;
  int64_t offset = 0;
  for (const Tensor& tensor : tensors) {
    parts.push_back(flat.narrow(0, offset, tensor.numel()).view(tensor.sizes()));
    offset += tensor.numel();
  }
  return parts;
}

// Broadcasts rank 0's values of `tensors` in one message. They must be non-empty, and share a dtype and a kind of
// device. They are compared on the host, so they are also sent from there.
void broadcast_together(Communicator& communicator, const variable_list& tensors) {
  int64_t size = 0;
  for (const Tensor& tensor : tensors) size += tensor.numel();
  const Tensor flat = tensors.front().new_empty({size});
  _foreach_copy_(parts_of(flat, tensors), tensors);
  const Tensor own = flat.cpu(), received = communicator.broadcast(own, 0, kDataParallel);
  if (communicator.group().rank() == 0) return;

  const variable_list sources = parts_of(received.to(flat.device()), tensors);
  const auto *own_bytes = static_cast<const char*>(own.data_ptr()),
             *received_bytes = static_cast<const char*>(received.data_ptr());
  variable_list to, from;
  for (size_t i = 0, offset = 0; i < tensors.size(); offset += tensors[i++].nbytes()) {
    if (std::memcmp(own_bytes + offset, received_bytes + offset, tensors[i].nbytes()) == 0) continue;
    to.push_back(tensors[i]);
    from.push_back(sources[i]);
  }
  if (!to.empty()) _foreach_copy_(to, from);
}

}  // namespace

ReplicatedTensors::ReplicatedTensors(const char* word, const OrderedDict<std::string, Tensor>& named) {
  std::unordered_map<const void*, std::string> first_names;
  for (const auto& item : named) {
    const Tensor& tensor = item.value();
    if (!tensor.defined()) continue;
    const auto [first, is_new] = first_names.try_emplace(tensor.impl().get(), item.key());
    const std::string detail = !is_new ? fmt::format("tied to \"{}\"", first->second)
                                       : outline(tensor) + (tensor.requires_grad() ? ", trained" : "");
    outlines.push_back(fmt::format("{} \"{}\" ({})", word, item.key(), detail));
    if (!is_new) continue;
    names.push_back(item.key());
    tensors.push_back(tensor);
  }
}

void ReplicatedTensors::check_same(Communicator& communicator) const {
  distributed::check_same(communicator, outlines, kDataParallel, "has");
}

void ReplicatedTensors::broadcast_from_first_rank(Communicator& communicator) const {
  struct Message {
    variable_list tensors;
    size_t bytes = 0;
  };
  const NoGradGuard no_grad;
  std::map<std::pair<Dtype, bool>, Message> by_kind;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    Message& message = by_kind[{tensor.scalar_type(), tensor.is_cuda()}];
    if (message.bytes >= kMessageBytes) broadcast_together(communicator, std::exchange(message, {}).tensors);
    message.tensors.push_back(tensor);
    message.bytes += tensor.nbytes();
  }
  for (const auto& [kind, message] : by_kind) broadcast_together(communicator, message.tensors);
}

}  // namespace astern::distributed
