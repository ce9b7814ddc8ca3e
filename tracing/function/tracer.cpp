#include "tracing/function/tracer.h"

#include <algorithm>

#include "core/check.h"
#include "dispatch/perform.h"
#include "engine/fake_tracker.h"
#include "engine/names.h"
#include "engine/needs.h"
#include "engine/thread_state.h"
#include "tracing/function/declared.h"
#include "tracing/function/inner_graph_capture.h"
#include "tracing/function/inner_pass.h"
#include "tracing/settings.h"

namespace astern::tracing {
namespace {

using dispatch::refuse_if_recording;
using engine::impl_of;
using engine::Phase;
using engine::TensorImpl;

constexpr int kMostAttempts = 5;

// Stands for all the history that an input has. No pass ever runs it.
class Outside final : public engine::NodeImpl {
 public:
  explicit Outside(const Tensor& fake) : NodeImpl(0) { add_result(fake); }

  void apply(const engine::Invocation& /*call*/) override { ASTERN_ASSERT(false); }
  bool collect(engine::NodeKey& /*key*/) const override { return true; }
  const char* label() const override { return "InputOfCompiledFunction"; }
};

bool is_fake(const Tensor& tensor) { return tensor.defined() && tensor.impl()->array.is_fake(); }

bool are_same(const detail::Flattened& a, const detail::Flattened& b) {
  return have_same_numbers(a, b) && std::ranges::equal(a.tensors, b.tensors, {}, &Tensor::impl, &Tensor::impl);
}

TracedFunction refused(const detail::Flattened& arguments, std::string action) {
  TracedFunction traced;
  Survey survey(arguments.tensors);
  survey.finish({});
  traced.premises.signature = survey.signature();
  traced.refusal = std::move(action);
  return traced;
}

// Nothing if another attempt is needed.
std::optional<TracedFunction> attempt(const detail::Flattened& arguments, const detail::FlatFunction& function,
                                      FunctionTracer::Joins& joins) {
  const engine::FakeTracker escapes;
  std::optional<TracedFunction> traced;
  try {
    traced = FunctionTracer(arguments, joins).trace(function);
  } catch (...) {
    escapes.find_kept({}).make_real();
    throw;
  }
  const bool has_graph = traced && traced->script.node;
  const engine::KeptFakes kept =
      escapes.find_kept(has_graph ? tensors_held_by(*traced->script.node->graph) : variable_list());
  if (kept.tensors().empty()) return traced;

  if (!traced) traced = refused(arguments, "keeps a tensor beyond its trace");
  const bool can_run_again = !kept.may_replace_a_capture();
  const bool wants_history = !traced->runs_backward && std::ranges::any_of(kept.tensors(), &Tensor::requires_grad);
  const bool is_exact = kept.make_real() && !traced->refusal;
  if (can_run_again) {
    traced->kept = is_exact && !wants_history ? Kept::kAsIfItHadRun : Kept::kInPart;
  } else {
    traced->kept = is_exact ? Kept::kAsIfItHadRun : Kept::kBeyondRepair;
  }
  return traced;
}

}  // namespace

bool have_same_numbers(const detail::Flattened& a, const detail::Flattened& b) {
  return a.lengths == b.lengths && std::ranges::equal(a.values, b.values, {}, bits_of, bits_of);
}

TracedFunction trace_function(const detail::Flattened& arguments, const detail::FlatFunction& function) {
  FunctionTracer::Joins joins;
  for (int count = 0; count < kMostAttempts; ++count) {
    if (std::optional<TracedFunction> traced = attempt(arguments, function, joins)) return std::move(*traced);
  }
  return refused(arguments, "does something else each time it is traced");
}

FunctionTracer::FunctionTracer(const detail::Flattened& arguments, Joins& joins)
    : arguments_(arguments), joins_(joins), survey_(arguments.tensors, /*is_naming=*/true) {
  engine::FakeTracker::note_recorder(writer_.recorder());
}

// A gradient with a history may lead back to its owner.
FunctionTracer::~FunctionTracer() {
  for (Slot slot = 0; slot < writer_.num_slots(); ++slot) writer_[slot].impl()->grad.reset();
}

std::optional<TracedFunction> FunctionTracer::trace(const detail::FlatFunction& function) {
  TracedFunction traced;
  try {
    run_function(function, traced);
  } catch (const Untraceable& refusal) {
    writer_.recorder().note_refusal(refusal.what());
  } catch (...) {
    // The function may have turned a refusal into an error of its own.
    traced.refusal = writer_.recorder().take_refusal();
    if (!traced.refusal && !is_provisional_) throw;
  }
  if (!traced.refusal) traced.refusal = writer_.recorder().take_refusal();
  if (is_provisional_ || !finish(traced)) return std::nullopt;
  return traced;
}

void FunctionTracer::run_function(const detail::FlatFunction& function, TracedFunction& traced) {
  const Scope scope(this);
  engine::ThreadState state = engine::thread_state();
  state.packer = nullptr;
  state.random = this;
  const ScopedValue own_state(engine::thread_state(), std::move(state));
  const Modes modes;

  detail::Flattened given = arguments_;
  for (int32_t i = 0; i < std::ssize(given.tensors); ++i) given.tensors[i] = stand_in_at(i);
  detail::Returned returned = function(given.tensors);
  if (!are_same(given, returned.arguments)) refuse_if_recording("assigns to an argument that it takes by reference");
  if (Modes() != modes) {
    set_default_dtype(modes.default_dtype);
    refuse_if_recording("switches a mode, and leaves it so");
  }

  Script& script = writer_.script();
  for (const Tensor& result : returned.result.tensors) script.results.push_back(writer_.escape(result));
  commit_state();
  // Of the tensors that it has made. The list grows meanwhile.
  for (size_t i = 0; i < writer_.stage().made.size(); ++i) {
    const Slot slot = writer_.stage().made[i].slot;
    const Tensor grad = impl_of(writer_[slot]).grad;
    if (grad.defined()) writer_.stage().grads.push_back({slot, std::nullopt, writer_.escape(grad)});
  }
  script.node = capture_inner_graph(*this);
  for (size_t i = 0; i < stand_ins_.size(); ++i) take_registrations(stand_ins_[i]);
  traced.shape = std::move(returned.shape);
  traced.numbers = std::move(returned.result);
  traced.numbers.tensors.clear();
  traced.runs_backward = has_run_backward_;
}

// Returns false if inputs turn out to share what this attempt has kept apart.
bool FunctionTracer::finish(TracedFunction& traced) {
  std::vector<int32_t>& written = traced.premises.written;
  if (!traced.refusal) {
    const std::vector<std::shared_ptr<const compiler::Dataflow>> dataflows = writer_.finish();
    traced.script = std::move(writer_.script());
    traced.script.surveyed.assign(survey_.tensors().size(), kNoSlot);
    for (const StandIn& input : stand_ins_) {
      traced.script.surveyed[input.position] = input.slot;
      if (writer_.is_written(input.slot)) written.push_back(input.position);
    }
    for (size_t i = 0; i < dataflows.size(); ++i) {
      const std::optional<HookCall>& call = traced.script.stages[i].call;
      compiler::Segment& segment = traced.segments.emplace_back();
      if (compiler::has_effect(*dataflows[i])) segment.dataflow = dataflows[i];
      if (call) segment.call = call->shown;
    }
  }

  const Pause pause;
  survey_.finish(written);
  if (!traced.refusal) {
    if (Joins found = find_joins(); found != joins_) {
      joins_ = std::move(found);
      return false;
    }
    const auto is_joined = [&](Slot slot) { return joins_.contains(input_for(impl_of(writer_[slot])).position); };
    const std::optional<NodeScript>& node = traced.script.node;
    if (!std::ranges::all_of(written, [&](int32_t position) { return survey_.tensors()[position].is_writable; })) {
      traced.refusal = "writes to memory that two of its inputs see as different dtypes";
    } else if (node && std::ranges::any_of(node->changed, is_joined)) {
      traced.refusal = "records an in-place change to an input that another of its inputs is a view of";
    } else if (node) {
      try {
        traced.users_backward = try_backward(*node, writer_);
      } catch (const Untraceable& refusal) {
        traced.refusal = fmt::format("has a hook or a custom function that, in backward, {}", refusal.what());
      }
    }
  }

  // Those of modules that the function made for itself.
  std::erase_if(probes_, [](const Probe& probe) {
    return std::holds_alternative<probe::Setting>(probe) && std::get<probe::Setting>(probe).cell.expired();
  });
  traced.premises.probes = std::move(probes_);
  traced.premises.signature = survey_.signature();
  for (const Lifted& lifted : survey_.tensors()) traced.inputs.push_back(lifted.tensor);
  return true;
}

FunctionTracer::Joins FunctionTracer::find_joins() const {
  const LiftedList& tensors = survey_.tensors();
  const std::vector<int64_t> sizes = input_sizes(tensors);
  std::vector<bool> speaks(tensors.size());
  for (int32_t i = 0; i < std::ssize(tensors); ++i) {
    const auto& [tensor, is_writable, memory, version, identity] = tensors[i];
    if (!tensor.defined()) continue;
    if (memory != i) speaks[memory] = true;
    if (version != i) speaks[version] = true;
  }
  Joins joins;
  for (int32_t i = 0; i < std::ssize(tensors); ++i) {
    const auto& [tensor, is_writable, memory, version, identity] = tensors[i];
    if (speaks[i] || memory != i || version != i)
      joins[i] = {memory, version, offset_in_input(tensors, i), sizes[memory]};
  }
  return joins;
}

int32_t FunctionTracer::take(Probe probe) {
  const auto first = static_cast<int32_t>(survey_.tensors().size());
  {
    const Pause pause;
    survey_.take(probe);
  }
  probes_.push_back(std::move(probe));
  // Memory that is joined is found through one of its tensors, so each needs its slot even if nothing uses it.
  for (auto join = joins_.lower_bound(first); join != joins_.end() && join->first < std::ssize(survey_.tensors());
       ++join) {
    stand_in_at(join->first);
  }
  return first;
}

Tensor FunctionTracer::stand_in_at(int32_t position) {
  return real_at(position).defined() ? input_at(position).fake : Tensor();
}

const Tensor& FunctionTracer::real_at(int32_t position) const {
  return survey_.tensors()[survey_.tensors()[position].identity].tensor;
}

FunctionTracer::StandIn& FunctionTracer::input_at(int32_t position) {
  position = survey_.tensors()[position].identity;
  if (const auto known = by_position_.find(position); known != by_position_.end()) return *known->second;

  const TensorImpl& real = *survey_.tensors()[position].tensor.impl();
  const Dtype dtype = real.array.dtype();
  const auto joined = joins_.find(position);
  const Join join = joined != joins_.end() ? joined->second : Join{position, position, 0, real.array.layout().span()};
  std::shared_ptr<Storage>& storage = joined_memory_[join.memory];
  if (!storage) storage = writer_.recorder().input(dtype, join.size, real.array.device());
  if (join.memory == position) {
    engine::FakeTracker::note_input(
        {.fake = storage, .real = real_at(position), .is_captured = position >= std::ssize(arguments_.tensors)});
  }
  std::shared_ptr<engine::Version>& version = joined_versions_[join.version];
  if (!version) version = std::make_shared<engine::Version>(real.version->load());

  const Tensor fake(
      engine::make_impl(Array(storage, dtype, {real.array.sizes(), real.array.strides(), join.offset}), version));
  TensorImpl& impl = *fake.impl();
  engine::set_name(fake, engine::name_of(survey_.tensors()[position].tensor));
  impl.is_stand_in = true;
  impl.is_number = real.is_number;
  impl.is_inference = real.is_inference;
  impl.requires_grad = real.requires_grad;
  if (const Pause pause; has_history(real)) impl.grad_fn = engine::make_node<Outside>(fake);

  const bool can_be_saved = joined == joins_.end() && !real.is_inference && !real.array.storage()->is_borrowed() &&
                            !real.array.layout().may_overlap_itself();
  StandIn& input = stand_ins_.emplace_back(StandIn{fake, writer_.admit(fake), position, impl.grad_fn,
                                                   storage->placeholder()->value, can_be_saved, real.requires_grad});
  by_position_[position] = by_fake_[&impl] = &input;
  if (input.outside) by_fake_[input.outside.get()] = &input;
  return input;
}

FunctionTracer::StandIn& FunctionTracer::input_for(const TensorImpl& fake) {
  const auto found = by_fake_.find(&fake);
  if (found != by_fake_.end()) return *found->second;
  if (writer_.slot_of(&fake) != kNoSlot)
    refuse_if_recording("differentiates a gradient that an ordinary hook has seen");
  dispatch::fail_on_escaped_fake();
}

FunctionTracer::StandIn* FunctionTracer::input_behind(engine::NodeImpl& node) {
  if (const Tensor* leaf = node.leaf()) return impl_of(*leaf).is_stand_in ? &input_for(impl_of(*leaf)) : nullptr;
  const auto found = by_fake_.find(&node);
  return found != by_fake_.end() ? found->second : nullptr;
}

const Tensor& FunctionTracer::stand_in_for(const Tensor& real) {
  StandIn*& input = by_captured_[real.impl().get()];
  if (input == nullptr) input = &input_at(take(probe::Captured{real.impl()}));
  return input->fake;
}

Tensor FunctionTracer::real_tensor_of(const Tensor& stand_in) {
  Tensor real = survey_.tensors()[input_for(impl_of(stand_in)).position].tensor;
  stand_in_for(real);
  return real;
}

int32_t FunctionTracer::list_hooks(StandIn& input) {
  if (!input.hook_list) {
    input.hook_list = static_cast<int32_t>(survey_.hooks().size());
    take(probe::Hooks{input.position});
  }
  return *input.hook_list;
}

void FunctionTracer::expose_grad(TensorImpl& stand_in, bool is_read) {
  StandIn& input = input_for(stand_in);
  std::optional<Slot> before;
  if (is_read) {
    const int32_t position = input.has_seen_grad ? -1 : take(probe::Grad{input.position});
    if (writer_.is_first_stage()) {
      stand_in.grad = stand_in_at(position);
    } else if (const Tensor last = position >= 0 ? real_at(position) : stand_in.grad; last.defined()) {
      if (const Pause pause; last.requires_grad())
        writer_.recorder().note_refusal("has a grad() that requires grad, and an ordinary hook");
      // After a hook it may be another tensor, but is expected to look the same.
      stand_in.grad = writer_[writer_.admit_new(last.impl()->array.dtype(), last.impl()->array.layout(),
                                                last.impl()->array.device())];
    }
    before = writer_.escape(stand_in.grad);
  }
  input.has_seen_grad = stand_in.knows_grad = true;
  writer_.stage().grads.push_back({writer_.use(input.slot), before, std::nullopt});
}

// What the stage has done to its inputs' autograd state.
void FunctionTracer::commit_state() {
  for (size_t i = 0; i < writer_.stage().grads.size(); ++i) {
    TensorImpl& owner = impl_of(writer_[writer_.stage().grads[i].owner]);
    const Slot after = writer_.escape(owner.grad);
    if (Stage::Grad& grad = writer_.stage().grads[i]; grad.before != after) grad.after = after;
    owner.knows_grad = false;
  }
  for (StandIn& input : stand_ins_) {
    const bool now = impl_of(input.fake).requires_grad;
    if (std::exchange(input.requires_grad, now) != now) writer_.stage().flags.push_back({writer_.use(input.slot), now});
  }
}

void FunctionTracer::take_registrations(StandIn& input) {
  engine::LazyHookTable& table = input.outside ? input.outside->hooks() : impl_of(input.fake).hooks;
  for (const engine::HookTable::Entry& entry : table.entries()) {
    if ((entry->hook && std::ranges::any_of(state_of(*entry->hook), is_fake)) ||
        (input.outside && entry->phase > Phase::kRetainGrad)) {
      refuse_if_recording("gives an input a hook on its node, or one with a tensor that is not captured");
    }
    writer_.script().registrations.push_back({writer_.use(input.slot), entry});
  }
  table.reset();
}

void FunctionTracer::cut(HookCall call) {
  commit_state();
  for (const Made& made : writer_.stage().made) {
    if (writer_[made.slot].requires_grad())
      refuse_if_recording("records a graph of gradients that an ordinary hook sees");
  }
  writer_.stage().call = std::move(call);
  writer_.cut();
}

Generator::Position FunctionTracer::reserve(const Generator& generator, uint64_t count) {
  writer_.stage().draws.push_back({generator, count, writer_.script().num_numbers});
  draws_.push_back({writer_.admit_number(kInt64), writer_.admit_number(kInt64)});
  const auto& [seed, offset] = draws_.back();
  engine::FakeTracker::note_draw(seed, offset, generator, count);
  return {0, draws_.size() - 1};
}

std::pair<Tensor, Tensor> FunctionTracer::numbers_of(Generator::Position position) {
  return draws_.at(position.offset);
}

int64_t FunctionTracer::read(const std::shared_ptr<engine::TrackedCell>& cell) {
  const size_t stage = writer_.script().stages.size() - 1;
  const auto [entry, is_new] = settings_.try_emplace(cell.get(), Setting{cell, cell->value, 0});
  Setting& setting = entry->second;
  if (is_new) take(probe::Setting{cell, setting.value});
  if (std::exchange(setting.stage, stage) != stage) writer_.stage().settings_read.push_back({cell, setting.value});
  return setting.value;
}

void FunctionTracer::write(const std::shared_ptr<engine::TrackedCell>& cell, int64_t value) {
  settings_.insert_or_assign(cell.get(), Setting{cell, value, writer_.script().stages.size() - 1});
  writer_.stage().settings_written.push_back({cell, value});
}

std::pair<variable_list, variable_list> FunctionTracer::supply(engine::CallInputSource supplier) {
  int32_t position = take(probe::Supplied{supplier, std::nullopt});
  const engine::CallInputs& given = survey_.supplies()[survey_.supplies().size() - 1];
  std::get<probe::Supplied>(probes_.back()).key = given.key;

  Stage::Supply supply{std::move(supplier), given.key, {}, writer_.script().num_numbers};
  variable_list tensors, numbers;
  for (size_t i = 0; i < given.tensors.size(); ++i) {
    supply.tensors.push_back(writer_.escape(tensors.emplace_back(stand_in_at(position++))));
  }
  for (const Scalar& number : given.numbers) {
    const Tensor& fake = numbers.emplace_back(writer_.admit_number(number.type()));
    engine::FakeTracker::note_input({fake.impl()->array.storage(), engine::number(number)});
  }
  writer_.stage().supplies.push_back(std::move(supply));
  return {std::move(tensors), std::move(numbers)};
}

void FunctionTracer::expect_unchanged(const engine::Version& counter, uint64_t since_sequence_nr) {
  writer_.watch(counter, since_sequence_nr);
}

void FunctionTracer::check_pass(ArrayRef<engine::Edge> roots, ArrayRef<engine::Edge> inputs) {
  check_stays_inside(*this, roots, inputs);
}

void FunctionTracer::run(engine::Pass& pass) {
  has_run_backward_ = true;
  run_inner_pass(*this, pass);
}

}  // namespace astern::tracing
