#include "tracing/function/performance.h"

#include <algorithm>
#include <map>

#include "astern/engine/modes.h"
#include "compiler/dataflow.h"
#include "compiler/graph.h"
#include "core/check.h"
#include "dispatch/prim.h"
#include "engine/history.h"
#include "engine/names.h"
#include "engine/needs.h"
#include "engine/random_source.h"
#include "engine/thread_state.h"
#include "tracing/function/compiled_node.h"
#include "tracing/grad_locks.h"
#include "tracing/verify.h"

namespace astern::tracing {
namespace {

using engine::array_of;
using engine::impl_of;
using Space = Memory::Space;

bool has_shape(const Tensor& tensor, const Script::Shape& shape) {
  return shape.spec.fits(tensor) && tensor.strides() == shape.strides;
}

std::vector<MemoryUse> uses_of(const compiler::Dataflow& dataflow, const std::vector<compiler::InputMemory>& inputs) {
  std::vector<MemoryUse> uses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    uses.push_back({{inputs[i].data, dataflow.nodes[dataflow.inputs[i]].size_in_bytes()}, false});
  }
  for (const compiler::WriteBack& write_back : dataflow.write_backs) uses[write_back.input].is_written = true;
  return uses;
}

class Performance {
 public:
  Performance(const Script& script, const Program& program, Survey& survey, const CompileOptions& options)
      : script_(script),
        program_(*program.impl()),
        survey_(survey),
        options_(options),
        slots_(script.shapes.size()),
        history_(script.stages.size() > 1 ? slots_.size() : 0),
        numbers_(script.num_numbers),
        outputs_(script.num_outputs),
        watches_(script.num_watches) {
    for (size_t i = 0; i < script.surveyed.size(); ++i) {
      if (script.surveyed[i] != kNoSlot) place(script.surveyed[i], std::move(survey.tensors()[i].tensor));
    }
    // A hook may change an optimiser before its turn.
    if (has_calls()) survey.supplies().undo();
  }

  // An exception would have ended the function's scopes on its way out.
  ~Performance() {
    for (const auto& [cell, before] : scoped_) cell->value = before;
  }

  std::optional<variable_list> run(const std::shared_ptr<const CompileOptions>& options) {
    if (script_.node) check_can_attach(*script_.node, slots_);
    for (; current_ < script_.stages.size(); ++current_) {
      if (!run_arithmetic()) return std::nullopt;
      if (stage().call) call_hook(*stage().call);
      for (const Slot slot : stage().dead_slots) slots_[slot].reset();
    }
    scoped_.clear();
    for (const auto& [slot, entry] : script_.registrations) register_on(slots_[slot], *entry);
    if (script_.node) attach_node(*script_.node, slots_, options);
    variable_list results;
    results.reserve(script_.results.size());
    for (const Slot slot : script_.results) results.push_back(at(slot));
    return results;
  }

 private:
  // What a later stage must know of a slot.
  struct History {
    const void* data = nullptr;
    int64_t own_bumps = 0;
    const HookCall* last_call = nullptr;  // Of its own hooks.
  };

  bool has_calls() const { return !history_.empty(); }
  const Stage& stage() const { return script_.stages[current_]; }
  Tensor at(Slot slot) const { return slot != kNoSlot ? slots_[slot] : Tensor(); }

  void place(Slot slot, Tensor tensor) {
    slots_[slot] = std::move(tensor);
    if (has_calls()) history_[slot].data = array_of(slots_[slot]).data();
  }

  // There are no nodes for the eager engine to go on with.
  [[noreturn]] void give_up(Slot slot, std::string_view what) const {
    const HookCall* call = slot != kNoSlot ? history_[slot].last_call : nullptr;
    const std::string subject = slot != kNoSlot ? fmt::format(" (shape {})", script_.shapes[slot].spec.sizes) : "";
    fail(
        "a compiled step cannot go on: the {}, or an ordinary hook before it, has {}{}, which the rest of the step "
        "relies on. Make it a traced hook, or compile only the backward",
        (call != nullptr ? *call : *script_.stages[current_ - 1].call).shown.description, what, subject);
  }

  bool run_arithmetic() {
    take_supplies();
    std::vector<engine::TensorImpl*> owners;
    for (const Stage::Grad& grad : stage().grads) {
      if (slots_[grad.owner].defined()) owners.push_back(slots_[grad.owner].impl().get());
    }
    const GradLocks locks(std::move(owners));
    if (!take_grads()) return false;
    if (current_ > 0) check_entry();
    for (const auto& [slot, number] : stage().watches_begun) watches_[number] = foreign_changes(slot);
    for (const auto& [generator, count, first] : stage().draws) {
      const Generator::Position position = engine::reserve_from(engine::thread_state().random, generator, count);
      numbers_[first] = static_cast<int64_t>(position.seed);
      numbers_[first + 1] = static_cast<int64_t>(position.offset);
    }
    run_dataflow();
    commit();
    return true;
  }

  void take_supplies() {
    Supplies& supplies = survey_.supplies();
    for (size_t i = 0; i < stage().supplies.size(); ++i) {
      const Stage::Supply& expected = stage().supplies[i];
      const engine::CallInputs& supply = has_calls() ? supplies.take(expected.supplier) : supplies[i];
      if (current_ > 0 && supply.key != expected.key) give_up(kNoSlot, "changed an optimiser's parameters or terms");
      for (size_t t = 0; has_calls() && t < supply.tensors.size(); ++t) place(expected.tensors[t], supply.tensors[t]);
      std::ranges::transform(supply.numbers, numbers_.begin() + expected.first_number, bits_of);
    }
  }

  bool take_grads() {
    for (const auto& [owner, before, after] : stage().grads) {
      if (!before) continue;
      const Tensor& grad = slots_[owner].impl()->grad;
      if (current_ == 0) {
        if (!grad.is_same(at(*before))) return false;
      } else if (const HookCall& call = *script_.stages[current_ - 1].call;
                 call.bucket && grad.defined() && *before == kNoSlot) {
        const std::string name = engine::name_of(slots_[owner]);
        fail(
            "a compiled step cannot go on: the {} has given a grad() to {} (shape {}), which the step's own backward "
            "has "
            "not. Give it a grad() of zeros before the step, and use zero_grad(false)",
            call.shown.description, name.empty() ? "a tensor" : name, grad.sizes());
      } else if (grad.defined() != (*before != kNoSlot) ||
                 (grad.defined() && (grad.requires_grad() || !has_shape(grad, script_.shapes[*before])))) {
        give_up(owner, "set, cleared or reshaped the grad() of a tensor");
      } else if (grad.defined()) {
        place(*before, grad);
      }
    }
    return true;
  }

  int64_t foreign_changes(Slot slot) const { return *impl_of(slots_[slot]).version - history_[slot].own_bumps; }

  void check_entry() const {
    for (const Slot slot : stage().in_place) {
      if (!has_shape(slots_[slot], script_.shapes[slot]) || array_of(slots_[slot]).data() != history_[slot].data) {
        give_up(slot, "replaced the data of a tensor");
      }
    }
    for (const auto& [slot, number] : stage().watches_checked) {
      if (foreign_changes(slot) != watches_[number]) give_up(slot, "modified by an inplace operation a saved tensor");
    }
    for (const auto& [weak, value] : stage().settings_read) {
      if (const auto cell = weak.lock(); cell && cell->value != value)
        give_up(kNoSlot, fmt::format("changed {}", cell->what));
    }
    for (const auto& [slot, list, requires_grad] : stage().leaves) {
      if (impl_of(slots_[slot]).requires_grad != requires_grad) give_up(slot, "changed requires_grad of a leaf");
      if (!has_its_hooks(slots_[slot], survey_.hooks()[list])) give_up(slot, "added or removed a hook of a leaf");
    }
  }

  // An ordinary hook may be gone: it is then not called.
  static bool has_its_hooks(const Tensor& leaf, const std::vector<Survey::SeenHook>& expected) {
    const std::vector<engine::HookTable::Entry> now = impl_of(leaf).hooks.entries();
    auto next = now.begin();
    for (const Survey::SeenHook& hook : expected) {
      if (next != now.end() && *next == hook.entry) {
        ++next;
      } else if (!hook.is_opaque) {
        return false;
      }
    }
    return next == now.end();
  }

  void run_dataflow() {
    const compiler::Executable* executable = program_.executable(current_);
    if (executable == nullptr) return;
    std::vector<compiler::InputMemory> inputs;
    inputs.reserve(stage().inputs.size());
    for (const auto& [space, index] : stage().inputs) {
      inputs.push_back({space == Space::kTensor   ? slots_[index].impl()->array.data()
                        : space == Space::kNumber ? &numbers_[index]
                                                  : outputs_[index]->data(),
                        nullptr});
    }
    const compiler::Dataflow& dataflow = *program_.source->segments[current_].dataflow;
    if (current_ > 0 && writes_shared_memory(uses_of(dataflow, inputs)))
      give_up(kNoSlot, "made two tensors share memory");
    if (options_.verify) verify_results(*executable, dataflow, inputs);
    Storages made;
    executable->run(inputs, made);
    // A write through `data()` bumps no version that the script knows of.
    for (const compiler::WriteBack& write : dataflow.write_backs) {
      const auto [space, index] = stage().inputs[write.input];
      if (space == Space::kTensor) engine::count_change(*slots_[index].impl(), /*times=*/0);
    }
    for (size_t i = 0; i < made.size(); ++i) outputs_[stage().outputs[i]] = std::move(made[i]);
  }

  void commit() {
    survey_.supplies().commit();
    for (const auto& [slot, by] : stage().bumps) {
      engine::count_change(*slots_[slot].impl(), by);
      if (has_calls()) history_[slot].own_bumps += by;
    }
    for (const Made& made : stage().made) place(made.slot, make(made));
    for (const int32_t output : stage().dead_outputs) outputs_[output].reset();
    for (const auto& [owner, before, after] : stage().grads) {
      if (after) slots_[owner].impl()->grad = at(*after);
    }
    for (const auto& [slot, requires_grad] : stage().flags) slots_[slot].impl()->requires_grad = requires_grad;
    for (const auto& [weak, value] : stage().settings_written) {
      const auto cell = weak.lock();
      if (!cell) continue;
      const int64_t before = cell->value.exchange(value);
      if (cell->is_scoped) scoped_.try_emplace(cell, before);
    }
  }

  Tensor make(const Made& made) const {
    Array array(made.memory.space == Space::kOutput ? outputs_[made.memory.index]
                                                    : array_of(slots_[made.memory.index]).storage(),
                script_.shapes[made.slot].spec.dtype, made.layout);
    if (made.memory.space == Space::kTensor) {
      array = array.view({made.layout.sizes, made.layout.strides,
                          made.layout.offset + array_of(slots_[made.memory.index]).layout().offset});
    }
    if (made.base != kNoSlot) {
      const InferenceMode as_traced(false);  // The kind says under which mode it was made.
      Tensor view = engine::make_view(slots_[made.base], array.layout(), made.view_kind);
      impl_of(view).array = std::move(array);
      return view;
    }
    auto impl =
        engine::make_impl(std::move(array), made.counter == made.slot ? std::make_shared<engine::Version>(made.version)
                                                                      : impl_of(slots_[made.counter]).version);
    impl->is_inference = made.is_inference;
    return Tensor(std::move(impl));
  }

  void call_hook(const HookCall& call) {
    const engine::HookTable::Entry& entry = survey_.hooks()[call.list][call.position].entry;
    const Tensor& leaf = slots_[call.leaf];
    const Tensor given = at(call.grad);
    history_[call.leaf].last_call = &call;
    HookArgs args{call.kind, {}, {}, call.kind == HookKind::kPostAccumulate ? leaf : Tensor()};
    if (call.bucket) args.bucket = &*call.bucket;
    if (call.kind != HookKind::kPostAccumulate)
      (call.kind == HookKind::kPost ? args.grad_outputs : args.grads) = {given};

    const size_t count = args.grads.size();
    const NoGradGuard no_grad;
    if (std::ranges::count(impl_of(leaf).hooks.entries(), entry) != 0) entry->hook->call(args);
    if (args.grads.size() != count)
      fail("the {} returned {} gradients in place of {}", call.shown.description, args.grads.size(), count);
    if (count == 0) return;
    const bool keeps = call.kind == HookKind::kTensor && !args.grads[0].defined();
    take_replacement(call, given, keeps ? given : std::move(args.grads[0]));
  }

  void take_replacement(const HookCall& call, const Tensor& given, Tensor grad) {
    if (grad.defined() != given.defined()) {
      fail("the {} returned {} in place of {} gradient, which a compiled step cannot follow", call.shown.description,
           grad.defined() ? "a tensor" : "an undefined tensor", given.defined() ? "a defined" : "an undefined");
    }
    if (!grad.defined()) return;
    const Script::Shape& shape = script_.shapes[call.result];
    const engine::GradSpec& spec = shape.spec;
    spec.check_replacement(grad, [&] { return call.shown.description; });
    if (!has_shape(grad, shape) || !(grad.is_same(given) || engine::is_sole_owner(grad))) {
      grad = engine::wrap(prim::empty(spec.dtype, {spec.sizes, shape.strides}, spec.device)).copy_(grad);
    }
    place(call.result, std::move(grad));
  }

  static void register_on(const Tensor& tensor, const engine::HookEntry& entry) {
    if (!entry.hook) return tensor.retain_grad();
    engine::TensorImpl& impl = impl_of(tensor);
    const std::shared_ptr<engine::NodeImpl>& node = engine::history_of(tensor);
    (node ? node->hooks() : impl.hooks)
        .get()
        ->add({.phase = entry.phase, .output = impl.output_nr, .hook = entry.hook, .name = entry.name});
  }

  const Script& script_;
  const compiler::ProgramImpl& program_;
  Survey& survey_;
  const CompileOptions& options_;
  size_t current_ = 0;
  variable_list slots_;
  std::vector<History> history_;  // Empty if there is one stage.
  std::vector<int64_t> numbers_;
  Storages outputs_;
  std::vector<int64_t> watches_;
  std::map<std::shared_ptr<engine::TrackedCell>, int64_t> scoped_;  // With their values before, until the end.
};

}  // namespace

std::optional<variable_list> perform(const Script& script, const Program& program, Survey& survey,
                                     const std::shared_ptr<const CompileOptions>& options) {
  return Performance(script, program, survey, *options).run(options);
}

}  // namespace astern::tracing
