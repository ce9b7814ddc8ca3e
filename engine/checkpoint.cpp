// A checkpoint numbers the tensors that its function saves, and keeps none. To get one back it runs the function again,
// and takes what that run saves in the same places.
#include "astern/engine/checkpoint.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "core/check.h"
#include "core/scoped_value.h"
#include "engine/node_impl.h"
#include "engine/packing.h"
#include "engine/random_source.h"
#include "engine/saved_tensor.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"

namespace astern {
namespace engine {
namespace {

constexpr std::string_view kName = "checkpoint";

// A tensor from outside the function, which the second run must find as it was. Its elements are not held here.
class Dependency {
 public:
  explicit Dependency(const Tensor& tensor)
      : counter_(impl_of(tensor).version), version_(*counter_), sizes_(tensor.sizes()), claim_(tensor) {}

  void check() const {
    if (claim_.is_stale()) fail_as_poisoned(kName);
    if (FunctionTrace* trace = FunctionTrace::active()) trace->expect_unchanged(*counter_, sequence_nr_);
    if (*counter_ == version_) return;
    fail(
        "checkpoint: a tensor of shape {} that the function uses was modified by an inplace operation, so running it "
        "again would give other values. Change it after backward",
        sizes_);
  }

 private:
  std::shared_ptr<Version> counter_;
  int64_t version_;
  Dims sizes_;
  LeafClaim claim_;
  uint64_t sequence_nr_ = next_sequence_nr();
};

// One call of `checkpoint`. The nodes that it made own it.
struct Frame {
  struct Slot {
    bool is_wanted = true;  // Its node may still run.
    SavedTensor recomputed = {};
  };
  struct Input {
    SavedTensor saved;
    std::weak_ptr<TensorImpl> original;
    size_t first;  // The first input that is this very tensor.
  };
  struct Draw {
    uint64_t count;
    Generator::Position position;
  };

  std::function<void(variable_list)> rerun;
  std::shared_ptr<PassRunner> runner = thread_state().runner;  // It decides whether compiled functions run plainly.
  std::vector<Input> inputs;
  std::vector<Dependency> dependencies;  // Those used before the last save.
  std::vector<Draw> draws;
  std::vector<Slot> slots;
  uint64_t first_node = next_sequence_nr();
  bool is_complete = false;    // False while the first call is running, which may itself call backward.
  std::recursive_mutex mutex;  // Guards `slots`. A node may die while the function runs again.
};

[[noreturn]] void fail_as_different(std::string_view how) {
  fail("checkpoint: when it was run again for backward, the function {}. It must do the same each time", how);
}

// The function's second run.
class Recomputation final : Packer, RandomSource {
 public:
  explicit Recomputation(Frame& frame) : frame_(frame) {}

  void run() {
    for (const Dependency& dependency : frame_.dependencies) dependency.check();
    variable_list inputs;
    for (const Frame::Input& input : frame_.inputs) {
      inputs.push_back(input.first < inputs.size() ? inputs[input.first] : restore(input));
    }
    {
      const ScopedValue modes(thread_state(),
                              {.runner = frame_.runner, .packer = this, .random = this, .is_recomputing = true});
      const compiler::Recorder::Stretch stretch(/*is_recomputed=*/true);
      frame_.rerun(std::move(inputs));
    }
    const size_t expected = frame_.slots.size();
    if (saved_.size() < expected || (frame_.is_complete && saved_.size() > expected)) {
      fail_as_different(fmt::format("saved {} tensors rather than {}", saved_.size(), expected));
    }
    for (size_t i = 0; i < expected; ++i) {
      if (frame_.slots[i].is_wanted) frame_.slots[i].recomputed = std::move(saved_[i]);
    }
  }

 private:
  // The original if it will do, since what a compiled function saves depends on which of its tensors are the same.
  Tensor restore(const Frame::Input& input) const {
    Tensor tensor = input.saved.unpack(kName, /*with_history=*/true);
    input.saved.put_away();
    if (!tensor.defined()) return tensor;
    const TensorImpl& saved = impl_of(tensor);
    if (FunctionTrace* trace = FunctionTrace::active()) trace->expect_unchanged(*saved.version, frame_.first_node);
    const std::shared_ptr<TensorImpl> original = input.original.lock();
    const bool is_unchanged = original && original->grad_fn == saved.grad_fn &&
                              original->array.storage() == saved.array.storage() &&
                              original->array.layout() == saved.array.layout();
    return is_unchanged ? Tensor(original) : tensor;
  }

  std::shared_ptr<Packed> pack(const Tensor& tensor) override {
    saved_.push_back(SavedTensor::as_is(tensor.detach()));
    return nullptr;
  }

  Generator::Position reserve(const Generator& generator, uint64_t count) override {
    const size_t index = draws_++;
    if (index < frame_.draws.size() && frame_.draws[index].count == count) return frame_.draws[index].position;
    if (frame_.is_complete) fail_as_different("drew other random numbers");
    return {generator.current_seed(), generator.get_offset()};  // Past all that is wanted so far.
  }

  Frame& frame_;
  std::vector<SavedTensor> saved_;
  size_t draws_ = 0;
};

class Ticket final : public Packed {
 public:
  explicit Ticket(std::shared_ptr<Frame> frame) : frame_(std::move(frame)) {
    const std::lock_guard lock(frame_->mutex);
    index_ = frame_->slots.size();
    frame_->slots.emplace_back();
  }
  ~Ticket() override {
    const std::lock_guard lock(frame_->mutex);
    frame_->slots[index_] = {.is_wanted = false};
  }

  Tensor unpack() override {
    const std::lock_guard lock(frame_->mutex);
    if (!recomputed().tensor().defined()) Recomputation(*frame_).run();
    recomputed().check(kName);
    return recomputed().tensor();
  }

  Tensor peek() override {
    const std::lock_guard lock(frame_->mutex);
    return recomputed().changes() == 0 ? recomputed().tensor() : Tensor();
  }

  const void* source() const override { return frame_.get(); }

  void put_away() override {
    const std::lock_guard lock(frame_->mutex);
    recomputed() = {};
  }

 private:
  SavedTensor& recomputed() const { return frame_->slots[index_].recomputed; }

  std::shared_ptr<Frame> frame_;
  size_t index_;
};

}  // namespace
}  // namespace engine

// The function's first run.
class detail::CheckpointScope::Impl final : engine::Packer, engine::RandomSource {
 public:
  explicit Impl(std::shared_ptr<engine::Frame> frame) : frame_(std::move(frame)) {}
  ~Impl() { frame_->is_complete = true; }

 private:
  std::shared_ptr<engine::Packed> pack(const Tensor& /*tensor*/) override {
    std::ranges::move(unconfirmed_, std::back_inserter(frame_->dependencies));
    unconfirmed_.clear();
    return std::make_shared<engine::Ticket>(frame_);
  }

  // A parameter that comes after the last save, such as a final bias, may be updated by a hook before the second run.
  // That is harmless, since it affects nothing that is saved.
  void note_operand(const Tensor& operand) override {
    if (packer_.before() != nullptr) packer_.before()->note_operand(operand);
    const engine::TensorImpl& impl = engine::impl_of(operand);
    const bool is_from_outside = !impl.grad_fn || impl.grad_fn->sequence_nr() < frame_->first_node;
    if (is_from_outside && noted_.insert(impl.version.get()).second) unconfirmed_.emplace_back(operand);
  }

  Generator::Position reserve(const Generator& generator, uint64_t count) override {
    frame_->draws.push_back({count, engine::reserve_from(random_.before(), generator, count)});
    return frame_->draws.back().position;
  }

  std::shared_ptr<engine::Frame> frame_;
  std::unordered_set<const engine::Version*> noted_;
  std::vector<engine::Dependency> unconfirmed_;
  ScopedValue<engine::Packer*> packer_{engine::thread_state().packer, this};
  ScopedValue<engine::RandomSource*> random_{engine::thread_state().random, this};
};

detail::CheckpointScope::CheckpointScope(const variable_list& inputs, std::function<void(variable_list)> rerun) {
  if (!engine::is_recording_graph()) return;
  auto frame = std::make_shared<engine::Frame>();
  frame->rerun = std::move(rerun);
  std::unordered_map<const engine::TensorImpl*, size_t> positions;
  for (const Tensor& input : inputs) {
    const std::shared_ptr<engine::TensorImpl>& impl = engine::resolved(input).impl();
    const size_t first = positions.try_emplace(impl.get(), frame->inputs.size()).first->second;
    frame->inputs.push_back({engine::SavedTensor::of_operand(input), impl, first});
  }
  impl_ = std::make_unique<Impl>(std::move(frame));
}

detail::CheckpointScope::~CheckpointScope() = default;

}  // namespace astern
