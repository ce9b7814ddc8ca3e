#include "astern/nn/parallel/distributed_data_parallel.h"

#include <mutex>
#include <unordered_map>

#include "astern/engine/modes.h"
#include "astern/hooks/buckets.h"
#include "core/check.h"
#include "nn/parallel/agreement.h"
#include "nn/parallel/reducer.h"
#include "nn/parallel/world.h"

namespace astern::nn::parallel {
namespace {

using distributed::Channel;
using distributed::kDataParallel;

// A module's parameters or its buffers. One that it has under two names counts under the first.
struct State {
  State(const char* word, const OrderedDict<std::string, Tensor>& named) {
    std::unordered_map<const void*, std::string> first_names;
    for (const auto& item : named) {
      const Tensor& tensor = item.value();
      if (!tensor.defined()) continue;
      const auto [first, is_new] = first_names.try_emplace(tensor.impl().get(), item.key());
      const std::string detail = !is_new ? fmt::format("tied to \"{}\"", first->second)
                                         : distributed::outline(tensor) + (tensor.requires_grad() ? ", trained" : "");
      outlines.push_back(fmt::format("{} \"{}\" ({})", word, item.key(), detail));
      if (!is_new) continue;
      names.push_back(item.key());
      tensors.push_back(tensor);
    }
  }

  void check_same(Channel& channel) const { distributed::check_same(channel, outlines, kDataParallel, "has"); }

  void take_from_first_rank(Channel& channel) const {
    const NoGradGuard no_grad;
    for (const Tensor& tensor : tensors) {
      const Tensor received = channel.broadcast(tensor, 0, kDataParallel);
      if (channel.group().rank() != 0) tensor.copy_(received);
    }
  }

  std::vector<std::string> names, outlines;
  variable_list tensors;
};

// Shared with the hook, which a pass may be running as the replica goes.
struct Averaging {
  Averaging(Channel& parent, const State& parameters, int64_t bucket_bytes)
      : channel(parent, kDataParallel), reducer(channel, parameters.names, parameters.tensors, bucket_bytes) {}

  void take(const GradBucket& bucket) {
    if (is_paused.get() != 0) return;
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock) fail("{}: two threads run backward at once, so the ranks cannot tell which goes first", kDataParallel);
    reducer.take(bucket);
  }

  Channel channel;
  distributed::Reducer reducer;
  std::mutex mutex;
  engine::Tracked is_paused{"no_sync", 0, [](int64_t value) { return value != 0 ? "on" : "off"; }};
};

}  // namespace

class Replica::Impl {
 public:
  Impl(const Module& module, int64_t bucket_bytes) : module_(module) {
    const distributed::Turn turn(kDataParallel, fmt::format(" with buckets of {} bytes", bucket_bytes));
    if (bucket_bytes <= 0) fail("{}: bucket_bytes must be positive, but is {}", kDataParallel, bucket_bytes);
    const State parameters("parameter", module.named_parameters()), buffers("buffer", module.named_buffers());
    parameters.check_same(*turn);
    buffers.check_same(*turn);
    if (parameters.tensors.empty()) fail("{}: the module has no parameters", kDataParallel);

    averaging_ = std::make_shared<Averaging>(*turn, parameters, bucket_bytes);
    parameters.take_from_first_rank(averaging_->channel);
    buffers.take_from_first_rank(averaging_->channel);
    const auto hook = [weak = std::weak_ptr(averaging_)](const GradBucket& bucket) {
      if (const std::shared_ptr<Averaging> averaging = weak.lock()) averaging->take(bucket);
    };
    hook_ = register_bucket_hook(parameters.tensors, bucket_bytes, hook, std::string(kDataParallel));
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    try {
      hook_.remove();
    } catch (const Error&) {  // A trace cannot remove a hook. It then stays, and does nothing.
    }
  }

  const engine::Tracked& is_paused() const { return averaging_->is_paused; }

  void sync_buffers() const {
    const distributed::Turn turn("sync_buffers");
    const State buffers("buffer", module_.named_buffers());
    buffers.check_same(*turn);
    buffers.take_from_first_rank(*turn);
  }

 private:
  const Module& module_;
  std::shared_ptr<Averaging> averaging_;
  HookHandle hook_;
};

Replica::Replica(const Module* module, const DistributedDataParallelOptions& options) {
  if (module == nullptr) fail("{}: the module is null, or its holder is empty", kDataParallel);
  impl_ = std::make_unique<Impl>(*module, options.bucket_bytes());
}

Replica::Replica(Replica&&) noexcept = default;
Replica& Replica::operator=(Replica&&) noexcept = default;
Replica::~Replica() = default;

Replica::Impl& Replica::impl() const {
  if (!impl_) fail("{}: it has been moved from", kDataParallel);
  return *impl_;
}

engine::Tracked::Scope Replica::no_sync() const { return {impl().is_paused(), 1}; }

void Replica::sync_buffers() const { impl().sync_buffers(); }

}  // namespace astern::nn::parallel
