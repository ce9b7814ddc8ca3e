#include "astern/nn/parallel/distributed_data_parallel.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "astern/engine/modes.h"
#include "astern/engine/undeferred.h"
#include "astern/hooks/buckets.h"
#include "core/check.h"
#include "nn/parallel/drift.h"
#include "nn/parallel/grad_reducer.h"
#include "nn/parallel/replicated_tensors.h"
#include "nn/parallel/world.h"

namespace astern::nn::parallel {
namespace {

using distributed::Communicator;
using distributed::kDataParallel;
using distributed::ReplicatedTensors;

constexpr uint64_t kPassesPerComparison = 8;

constexpr std::string_view kWrapAgain =
    "It was registered after wrapping, so its gradient is not averaged. Wrap the module again";
constexpr std::string_view kChangeAlike =
    "Every rank must change it in the same way, and so not by its own data, as a hook that updates weights, an "
    "Embedding with max_norm, or a scheduler that follows this rank's loss would";

// Copies rank 0's buffers to all ranks, and returns whether the module has any buffers.
bool share_buffers(Communicator& communicator, const Module& module) {
  const ReplicatedTensors buffers("buffer", module.named_buffers());
  buffers.check_same(communicator);
  buffers.broadcast_from_first_rank(communicator);
  return !buffers.tensors.empty();
}

// The work that a backward pass does for a replica. The replica shares it with the hook, since a pass may be running
// the hook while the replica is destroyed.
class GradAveraging {
 public:
  GradAveraging(Communicator& parent, const Module& module, const ReplicatedTensors& parameters,
                const DistributedDataParallelOptions& options)
      : module_(module),
        owner_(module.weak_from_this().lock()),
        shares_buffers_(options.broadcast_buffers()),
        communicator_(parent, kDataParallel),
        reducer_(communicator_, parameters.names, parameters.tensors, options.bucket_bytes()) {
    for (const Tensor& parameter : parameters.tensors) averaged_.insert(parameter.impl().get());
  }

  const engine::Tracked& is_paused() const { return is_paused_; }
  bool averages(const Tensor& parameter) const { return averaged_.contains(parameter.impl().get()); }

  void take(const GradBucket& bucket) {
    if (is_paused_.get() != 0) return;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) fail("{}: two threads run backward at once, so the ranks cannot tell which goes first", kDataParallel);
    const engine::Undeferred at_once;
    reducer_.take(bucket);
    if (bucket.is_last) keep_ranks_equal();
  }

  // The hook of a parameter that was registered after wrapping. `last_seen` is the number of averaged passes when this
  // hook last ran. If no pass has been averaged since, nothing is comparing the ranks, so this throws.
  void take_late(const std::string& name, std::optional<uint64_t>& last_seen) const {
    if (is_paused_.get() != 0 || std::exchange(last_seen, num_passes_) != num_passes_) return;
    fail("{}: the ranks would drift apart in parameter \"{}\". {}", kDataParallel, name, kWrapAgain);
  }

 private:
  // PyTorch shares buffers as the next forward begins. Here a compiled step or a direct call of the module may be that
  // forward, so the last moment that all ways of training have in common is the end of the pass.
  void keep_ranks_equal() {
    const uint64_t pass = num_passes_ + 1;
    // Most mistakes show at once, so the first comparisons come sooner.
    const bool compares = std::has_single_bit(pass) || pass % kPassesPerComparison == 0;
    if (shares_buffers_ && (has_buffers_ || compares)) has_buffers_ = share_buffers(communicator_, module_);
    if (compares) {
      distributed::check_no_drift(
          communicator_, ReplicatedTensors("parameter", module_.named_parameters()),
          [&](const Tensor& parameter) { return averages(parameter) ? kChangeAlike : kWrapAgain; });
    }
    num_passes_ = pass;  // Counted last, so that a comparison that has thrown is repeated by the next pass.
  }

  const Module& module_;
  std::shared_ptr<const Module> owner_;  // Null unless the module is owned by a `shared_ptr`.
  bool shares_buffers_;
  std::unordered_set<const void*> averaged_;
  engine::Tracked is_paused_{"no_sync", 0, [](int64_t value) { return value != 0 ? "on" : "off"; }};

  std::mutex mutex_;  // Guards all the members below.
  Communicator communicator_;
  distributed::GradReducer reducer_;
  uint64_t num_passes_ = 0;
  // Whether the module had buffers when the ranks last compared them. If not, most passes send no message about
  // buffers.
  bool has_buffers_ = false;
};

}  // namespace

class Replica::Impl {
 public:
  Impl(const Module& module, const DistributedDataParallelOptions& options) : module_(module) {
    const int64_t bucket_bytes = options.bucket_bytes();
    const distributed::CollectiveGuard guard(
        kDataParallel,
        fmt::format(" with buckets of {} bytes and broadcast_buffers {}", bucket_bytes, options.broadcast_buffers()));
    if (bucket_bytes <= 0) fail("{}: bucket_bytes must be positive, but is {}", kDataParallel, bucket_bytes);
    const ReplicatedTensors parameters("parameter", module.named_parameters());
    parameters.check_same(*guard);
    if (parameters.tensors.empty()) fail("{}: the module has no parameters", kDataParallel);
    if (options.broadcast_buffers()) share_buffers(*guard, module);
    parameters.broadcast_from_first_rank(*guard);

    averaging_ = std::make_shared<GradAveraging>(*guard, module, parameters, options);
    const auto hook = [weak = std::weak_ptr(averaging_)](const GradBucket& bucket) {
      if (const std::shared_ptr<GradAveraging> averaging = weak.lock()) averaging->take(bucket);
    };
    hooks_.push_back(register_bucket_hook(parameters.tensors, bucket_bytes, hook, std::string(kDataParallel)));
    watch_late_parameters();
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    try {
      for (const HookHandle& hook : hooks_) hook.remove();
    } catch (const Error&) {  // A trace cannot remove a hook. It then stays, and does nothing.
    }
  }

  const engine::Tracked& is_paused() const { return averaging_->is_paused(); }

  void sync_buffers() const {
    const distributed::CollectiveGuard guard("sync_buffers");
    share_buffers(*guard, module_);
  }

 private:
  // A pass that reaches only parameters which were registered later would call no hook, and so compare nothing.
  void watch_late_parameters() {
    module_.apply([&](const Module& module) { module.watch_registrations(on_registration_); });
    for (const auto& item : module_.named_parameters()) {
      if (averaging_->averages(*item) || !item->is_leaf()) continue;
      if (std::ranges::any_of(late_, [&](const Tensor& known) { return known.is_same(*item); })) continue;
      const auto hook = [weak = std::weak_ptr(averaging_), name = item.key(),
                         last_seen = std::optional<uint64_t>()](const GradBucket& /*bucket*/) mutable {
        if (const std::shared_ptr<GradAveraging> averaging = weak.lock()) averaging->take_late(name, last_seen);
      };
      hooks_.push_back(register_bucket_hook(late_.emplace_back(*item), 1, hook, std::string(kDataParallel)));
    }
  }

  const Module& module_;
  std::shared_ptr<GradAveraging> averaging_;
  std::vector<HookHandle> hooks_;
  variable_list late_;  // The parameters that were registered after wrapping.
  std::shared_ptr<std::function<void()>> on_registration_ =
      std::make_shared<std::function<void()>>([this] { watch_late_parameters(); });
};

Replica::Replica(const Module* module, const DistributedDataParallelOptions& options) {
  if (module == nullptr) fail("{}: the module is null, or its holder is empty", kDataParallel);
  impl_ = std::make_unique<Impl>(*module, options);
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
