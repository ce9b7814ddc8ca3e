#pragma once

#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "dispatch/recorder.h"
#include "tracing/function/script.h"

namespace astern::tracing {

/// Records a function's arithmetic, and writes the script that joins its fake tensors to real ones, stage by stage.
class ScriptWriter {
 public:
  ScriptWriter();

  dispatch::Recorder& recorder() { return recorder_; }
  Script& script() { return script_; }
  Stage& stage() { return script_.stages.back(); }
  bool is_first_stage() const { return script_.stages.size() == 1; }

  /// Makes a fake stand for the real tensor that a call will put in the slot. Its storage is one of the recorder's
  /// inputs. Of the fakes that share that, one must start at its first element.
  Slot admit(const Tensor& fake);
  /// The same with a new fake.
  Slot admit_new(Dtype dtype, const Layout& layout, Device device);
  /// Stands for the call's next number.
  Tensor admit_number(Dtype dtype);

  /// The slot in which the tensor is real from the end of this stage on. It may be undefined.
  Slot escape(const Tensor& tensor);

  const Tensor& operator[](Slot slot) const { return slots_[slot].fake; }
  Slot num_slots() const { return static_cast<Slot>(slots_.size()); }
  /// `kNoSlot` if it has none.
  Slot slot_of(const engine::TensorImpl* fake) const;
  bool is_output(const Storage* storage) const { return outputs_.contains(storage); }

  /// Keeps a tensor in its slot until the end of this stage.
  Slot use(Slot slot);

  /// As `FunctionTrace::expect_unchanged`.
  void watch(const engine::Version& counter, uint64_t since_sequence_nr);

  /// Ends the stage, and begins the next.
  void cut();
  /// Ends the last stage, and gives each one's dataflow.
  std::vector<std::shared_ptr<const compiler::Dataflow>> finish();
  /// After that: whether a call changes the tensor's memory or its version.
  bool is_written(Slot slot) const;

 private:
  struct Tenant {
    Tensor fake;
    size_t first_stage;  // At whose entry it is real.
    size_t last_stage;
  };
  struct Counter {
    Slot owner;
    int64_t committed;
    bool is_bumped = false;
  };
  struct Output {
    std::shared_ptr<Storage> storage;
    int32_t index;
    size_t last_stage;
  };

  size_t now() const { return script_.stages.size() - 1; }
  Slot add_slot(const Tensor& fake, size_t first_stage);
  Memory memory_of(const Array& array);
  int32_t output_number(const std::shared_ptr<Storage>& storage, size_t stage);
  void use_memory(Slot slot, size_t stage);
  void add_bumps();
  void connect(size_t stage, const dispatch::Part& part);

  dispatch::Recorder recorder_;
  Script script_;
  std::vector<uint64_t> first_nodes_;  // The first sequence number of each stage.
  std::vector<Tenant> slots_;
  std::unordered_map<const engine::TensorImpl*, Slot> slot_numbers_;
  std::unordered_map<const engine::Version*, Counter> counters_;
  std::unordered_map<const Storage*, std::vector<Slot>> tenants_;  // Of the storages that come from outside.
  std::unordered_map<const Storage*, int32_t> numbers_;
  std::unordered_map<const Storage*, Output> outputs_;
  std::set<const Storage*> written_;
};

}  // namespace astern::tracing
