// What one call of a frozen function reads and changes besides tensors' elements. The function runs as ordinary code,
// and the engine tells the watch of each such thing, so that later calls can check and repeat it without the function.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "astern/engine/generator.h"
#include "dispatch/side_effects.h"
#include "engine/tensor_impl.h"
#include "engine/tracked_cell.h"

namespace astern::engine {

class Plan;

/// What a part of the library, such as an optimiser, gives a frozen function's program afresh on every call.
struct Supply {
  std::vector<int64_t> key;  // With a different key, the function has to run.
  std::vector<Scalar> numbers;
  std::function<void()> undo;  // Takes back what supplying has changed, if the program does not run. May be empty.
};
/// Appends to the key and to the numbers.
using Supplier = std::function<void(Supply&)>;

class CallWatch final : public dispatch::SideEffectWatch {
 public:
  struct Setting {
    std::weak_ptr<TrackedCell> cell;
    int64_t value;
  };
  struct Grad {
    std::shared_ptr<TensorImpl> owner;
    bool is_read;   // If not, the call has replaced it unseen.
    Tensor before;  // Undefined unless it is read.
  };
  struct Change {
    std::shared_ptr<Version> counter;
    int64_t times;
  };
  /// It has two marked numbers: the seed, and then the offset.
  struct Draw {
    Generator generator;
    uint64_t count;
    int32_t first_mark;
  };
  struct Supplied {
    Supplier supplier;
    std::vector<int64_t> key;
    int32_t first_mark;
  };
  struct Notes {
    std::vector<Setting> settings_read, settings_written;
    std::vector<Grad> grads;                          // Those of the tensors that were made before the call.
    std::vector<std::shared_ptr<TensorImpl>> leaves;  // Likewise, the leaves that its backward passes reach.
    std::vector<Change> changes;
    std::vector<Draw> draws;
    std::vector<Supplied> supplies;
    int32_t num_marks = 0;
  };

  CallWatch();

  static CallWatch* active() { return static_cast<CallWatch*>(SideEffectWatch::active()); }

  const Notes& notes() const { return notes_; }
  bool has_made(const TensorImpl& tensor) const { return made_.contains(&tensor); }
  bool has_made(const NodeImpl& node) const;

  /// A number whose value will be another on each call. The marks count from 0.
  Tensor marked_number(const Scalar& value);

  void note_made(const TensorImpl& tensor) { made_.insert(&tensor); }
  void note_read(const std::shared_ptr<TrackedCell>& cell, int64_t value);
  void note_write(const std::shared_ptr<TrackedCell>& cell, int64_t value);
  void note_grad(const Tensor& owner, bool is_read);
  void note_change(const std::shared_ptr<Version>& counter, int64_t times);
  void note_pass(const Plan& plan);
  /// Called before the draw's numbers are marked.
  void note_draw(const Generator& generator, uint64_t count) {
    notes_.draws.push_back({generator, count, notes_.num_marks});
  }
  /// `supplier` will be called in place of the code that has just marked the numbers from `first_mark` on.
  void note_supply(Supplier supplier, std::vector<int64_t> key, int32_t first_mark) {
    notes_.supplies.push_back({std::move(supplier), std::move(key), first_mark});
  }

 private:
  Notes notes_;
  uint64_t first_node_;
  // An older tensor cannot have the address of one that is made later, so these need not be kept alive.
  std::unordered_set<const TensorImpl*> made_;
  std::unordered_set<const TensorImpl*> grad_owners_, leaves_;
  std::unordered_map<const Version*, size_t> changes_;             // Positions in the notes.
  std::set<std::weak_ptr<TrackedCell>, std::owner_less<>> cells_;  // Those that have been read or written.
};

}  // namespace astern::engine
