// A checkpoint numbers the tensors that its function saves, and keeps none. To get a tensor back it runs the function
// again, and takes what that run saves in the same places. Anything that the function uses may have changed meanwhile,
// in ways that no counter shows, so those tensors are compared with checksums of the first ones. Fusion
// may change the last bits of a sum, so neither run is deferred.
#include "astern/engine/checkpoint.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/check.h"
#include "core/lock.h"
#include "core/scoped_value.h"
#include "dispatch/tape.h"
#include "engine/checksum.h"
#include "engine/dependencies.h"
#include "engine/node_impl.h"
#include "engine/packing.h"
#include "engine/random_source.h"
#include "engine/saved_tensor.h"
#include "engine/tensor_impl.h"
#include "engine/thread_state.h"
#include "kernels/policy.h"

namespace astern {
namespace engine {
namespace {

constexpr std::string_view kName = "checkpoint";

bool are_equal(const Array& checksum, const Array& other) {
  return wrap(checksum).item<int64_t>() == wrap(other).item<int64_t>();
}

// A summary of one tensor that the first run saved, against which the second run's tensor is compared. It takes almost
// no memory.
class SavedDigest {
 public:
  SavedDigest() = default;
  /// A tensor that `lives_on` whatever the checkpoint does is held itself. For any other, only a checksum is kept.
  SavedDigest(const Tensor& tensor, bool lives_on)
      : spec_(GradSpec::of(tensor)),
        held_(lives_on ? array_of(tensor) : Array()),
        checksum_(lives_on ? Array() : checksum_of(array_of(tensor))) {}

  /// Called just before the second run. Code without a checkpoint would use a held tensor as it is now, so the second
  /// run must not change it. Its checksum is taken only if the first run has written to it, since most functions write
  /// to no such tensor.
  void prepare(const Dependencies& dependencies) {
    if (!held_.defined()) return;
    writes_ = held_.storage()->writes();
    if (dependencies.has_written(*held_.storage())) checksum_ = checksum_of(held_);
  }

  /// Returns a clause that says how the tensor that the second run saves differs, or nothing if it does not.
  std::optional<std::string> difference(const Tensor& again) const {
    if (!held_.defined() && !checksum_.defined()) return std::nullopt;
    if (!spec_.fits(again)) {
      return fmt::format("saved a tensor that was {}, but recomputing that gave {}", spec_.text(),
                         GradSpec::of(again).text());
    }
    const Array& array = array_of(again);
    if (held_.storage() == array.storage() && held_.layout() == array.layout()) return std::nullopt;
    if (are_equal(held_.defined() ? checksum_of(held_) : checksum_, checksum_of(array))) return std::nullopt;
    return fmt::format("gave other values for a tensor that it saves ({})", spec_.text());
  }

  /// Called after the second run. Throws if that run has changed the held tensor.
  void check_is_unchanged() const {
    if (!held_.defined() || held_.storage()->writes() == writes_) return;
    if (checksum_.defined() && are_equal(checksum_, checksum_of(held_))) return;
    fail(
        "checkpoint: the function changes a tensor that it also saves ({}), and running it again for backward has "
        "changed that a second time. Change it outside the function",
        spec_.text());
  }

 private:
  GradSpec spec_;
  Array held_, checksum_;
  int64_t writes_ = 0;  // The held tensor's count of writes before the second run.
};

// The state of one call of `checkpoint`. The nodes that the call made own it.
struct CheckpointFrame {
  struct Slot {
    bool is_wanted = true;  // Whether the node that saved this tensor may still run.
    SavedDigest digest = {};
    SavedTensor recomputed = {};
  };
  struct Input {
    SavedTensor saved;
    std::weak_ptr<TensorImpl> original;
    size_t first;         // The position of the first input that is this very tensor.
    Array checksum = {};  // Defined if the input is packed, since packing may lose some of its bits.
  };
  struct Draw {
    uint64_t count;
    Generator::Position position;
  };

  std::function<void(variable_list)> rerun;
  std::shared_ptr<PassRunner> runner = thread_state().runner;  // For the function's own backward passes.
  detail::AutocastModes autocast = thread_state().autocast;
  std::vector<Input> inputs;
  Dependencies dependencies;
  std::vector<Draw> draws;
  std::vector<Slot> slots;
  bool is_complete = false;  // False while the first call is running, which may itself call backward.
  RecursiveLock lock;        // Guards `slots`. A node may die while the function runs again.
};

// The function's second run.
class Recomputation final : Packer, RandomSource {
 public:
  explicit Recomputation(CheckpointFrame& frame) : frame_(frame), changes_(frame.dependencies.what_has_changed()) {}

  void run() {
    // Otherwise the tape would hold what every checkpoint of the pass has recomputed.
    if (dispatch::Tape* tape = dispatch::Tape::active()) tape->flush({"a checkpoint"});
    const dispatch::Tape::Pause no_tape;
    const ScopedValue no_deadline(kernels::has_deadline, false);
    frame_.dependencies.check_versions();
    variable_list inputs;
    for (const CheckpointFrame::Input& input : frame_.inputs) {
      inputs.push_back(input.first < inputs.size() ? inputs[input.first] : restore(input));
      if (input.checksum.defined()) can_compare_ &= are_equal(input.checksum, checksum_of(array_of(inputs.back())));
    }
    if (!can_compare_ && frame_.is_complete && !changes_.empty()) fail_as_different("might give other values");
    for (CheckpointFrame::Slot& slot : frame_.slots) slot.digest.prepare(frame_.dependencies);
    {
      const ScopedValue modes(thread_state(), {.autocast = frame_.autocast,
                                               .runner = frame_.runner,
                                               .packer = this,
                                               .random = this,
                                               .is_recomputing = true});
      frame_.rerun(std::move(inputs));
    }
    const size_t expected = frame_.slots.size();
    if (saved_.size() < expected || (frame_.is_complete && saved_.size() > expected)) {
      fail_as_different(fmt::format("saved {} tensors rather than {}", saved_.size(), expected));
    }
    for (const CheckpointFrame::Slot& slot : frame_.slots) slot.digest.check_is_unchanged();
    if (difference_) fail_as_different(*difference_);
    for (size_t i = 0; i < expected; ++i) {
      if (frame_.slots[i].is_wanted) frame_.slots[i].recomputed = std::move(saved_[i]);
    }
  }

 private:
  [[noreturn]] void fail_as_different(std::string_view how) const {
    fail("checkpoint: when it was run again for backward, the function {}. {}. Make such changes after backward", how,
         changes_.empty() ? "A number, a handle or memory that it refers to has probably changed since its first run"
                          : "Since its first run, " + changes_);
  }

  // Returns the original tensor if it is unchanged, since the function may ask which of its tensors are the same
  // object.
  Tensor restore(const CheckpointFrame::Input& input) const {
    Tensor tensor = input.saved.unpack(kName, /*with_history=*/true);
    input.saved.drop_unpacked();
    if (!tensor.defined()) return tensor;
    const TensorImpl& saved = impl_of(tensor);
    const std::shared_ptr<TensorImpl> original = input.original.lock();
    const bool is_unchanged = original && original->grad_fn == saved.grad_fn &&
                              original->array.storage() == saved.array.storage() &&
                              original->array.layout() == saved.array.layout();
    return is_unchanged ? Tensor(original) : tensor;
  }

  std::shared_ptr<Packed> pack(const Tensor& tensor) override {
    if (can_compare_ && !difference_ && saved_.size() < frame_.slots.size()) {
      difference_ = frame_.slots[saved_.size()].digest.difference(tensor);
    }
    saved_.push_back(SavedTensor::as_is(tensor.detach()));
    return nullptr;
  }

  Generator::Position reserve(const Generator& generator, uint64_t count) override {
    const size_t index = draws_++;
    if (index < frame_.draws.size() && frame_.draws[index].count == count) return frame_.draws[index].position;
    if (frame_.is_complete) fail_as_different("drew other random numbers");
    return {generator.current_seed(), generator.get_offset()};  // No tensor that is wanted so far depends on this draw.
  }

  CheckpointFrame& frame_;
  std::string changes_;      // What had changed before this run, which may make changes of its own.
  bool can_compare_ = true;  // False if an input has been unpacked with other values.
  std::vector<SavedTensor> saved_;
  std::optional<std::string> difference_;  // The first difference that was found.
  size_t draws_ = 0;
};

// What a node keeps in place of a tensor that the first run saved: the number of its slot in the frame.
class CheckpointedTensor final : public Packed {
 public:
  CheckpointedTensor(std::shared_ptr<CheckpointFrame> frame, SavedDigest digest) : frame_(std::move(frame)) {
    const RecursiveLock::Guard guard(frame_->lock);
    index_ = frame_->slots.size();
    frame_->slots.push_back({.digest = std::move(digest)});
  }
  ~CheckpointedTensor() override {
    const RecursiveLock::Guard guard(frame_->lock);
    frame_->slots[index_] = {.is_wanted = false};
  }

  Tensor unpack() override {
    const RecursiveLock::Guard guard(frame_->lock);
    if (!recomputed().tensor().defined()) Recomputation(*frame_).run();
    recomputed().check(kName);
    return recomputed().tensor();
  }

  Tensor peek() override {
    const RecursiveLock::Guard guard(frame_->lock);
    return recomputed().changes() == 0 ? recomputed().tensor() : Tensor();
  }

  const void* source() const override { return frame_.get(); }

  void drop_unpacked() override {
    const RecursiveLock::Guard guard(frame_->lock);
    recomputed() = {};
  }

 private:
  SavedTensor& recomputed() const { return frame_->slots[index_].recomputed; }

  std::shared_ptr<CheckpointFrame> frame_;
  size_t index_;
};

}  // namespace
}  // namespace engine

// The function's first run.
class detail::CheckpointScope::Impl final : engine::Packer, engine::RandomSource {
 public:
  explicit Impl(std::shared_ptr<engine::CheckpointFrame> frame) : frame_(std::move(frame)) {}
  ~Impl() {
    frame_->dependencies.finish();
    frame_->is_complete = true;
  }

 private:
  std::shared_ptr<engine::Packed> pack(const Tensor& tensor) override {
    frame_->dependencies.confirm();
    return std::make_shared<engine::CheckpointedTensor>(
        frame_, engine::SavedDigest(tensor, frame_->dependencies.lives_on(tensor)));
  }

  engine::Dependencies* dependencies() override { return &frame_->dependencies; }

  Generator::Position reserve(const Generator& generator, uint64_t count) override {
    frame_->draws.push_back({count, engine::reserve_from(random_.before(), generator, count)});
    return frame_->draws.back().position;
  }

  std::shared_ptr<engine::CheckpointFrame> frame_;
  dispatch::Tape::Pause no_tape_;
  ScopedValue<engine::Packer*> packer_{engine::thread_state().packer, this};
  ScopedValue<engine::RandomSource*> random_{engine::thread_state().random, this};
  ScopedValue<bool> deadline_{kernels::has_deadline, false};  // The two runs must agree to the last bit.
};

detail::CheckpointScope::CheckpointScope(const variable_list& inputs, std::function<void(variable_list)> rerun) {
  if (!engine::is_recording_graph()) return;
  dispatch::forbid_repeating("uses a checkpoint");
  auto frame = std::make_shared<engine::CheckpointFrame>();
  frame->rerun = std::move(rerun);
  std::unordered_map<const engine::TensorImpl*, size_t> positions;
  for (const Tensor& input : inputs) {
    const std::shared_ptr<engine::TensorImpl>& impl = input.impl();
    const size_t first = positions.try_emplace(impl.get(), frame->inputs.size()).first->second;
    engine::CheckpointFrame::Input& kept =
        frame->inputs.emplace_back(engine::SavedTensor::of_operand(input), impl, first);
    if (kept.saved.packed() != nullptr) kept.checksum = engine::checksum_of(impl->array);
    frame->dependencies.note_lasting(kept.saved.tensor());
  }
  impl_ = std::make_unique<Impl>(std::move(frame));
}

detail::CheckpointScope::~CheckpointScope() = default;

}  // namespace astern
