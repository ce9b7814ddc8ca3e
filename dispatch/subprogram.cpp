#include "dispatch/subprogram.h"

#include "compiler/graph.h"
#include "compiler/passes/dead_code.h"
#include "compiler/runtime/runner.h"
#include "dispatch/pending.h"
#include "dispatch/perform.h"
#include "dispatch/tape.h"

namespace astern::dispatch {
namespace {

using namespace compiler;

Subprogram::Port port_of(const Node& node) { return {node.size, node.dtype, node.device}; }

// A division faults by its divisor alone, so dividing that by itself needs less.
Dataflow faulting_part(Dataflow dataflow) {
  dataflow.outputs.clear();
  dataflow.write_backs.clear();
  for (Node& node : dataflow.nodes) {
    if (node.can_fault() && (node.applies(Op::kDiv) || node.applies(Op::kRem))) node.operands[0] = node.operands[1];
  }
  remove_dead_code(dataflow);
  return dataflow;
}

void* address_of(const Storage& storage, int64_t offset, Dtype dtype) {
  if (storage.is_fake()) fail_on_escaped_fake();
  auto* first = static_cast<char*>(storage.data());
  return first != nullptr ? first + offset * elementSize(dtype) : nullptr;
}

void* address_of(const Argument& argument, Dtype dtype) {
  return argument.storage != nullptr ? address_of(**argument.storage, argument.offset, dtype)
                                     : const_cast<int64_t*>(&argument.offset);
}

}  // namespace

template <class Make>
const Executable& Subprogram::LazyCode::get(const Make& make) {
  const Executable* known = code_.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  std::shared_ptr<const Executable> made = make();
  if (!code_.compare_exchange_strong(known, made.get())) return *known;
  return *(owner_ = std::move(made));
}

Subprogram::Subprogram(const Dataflow& dataflow, Origin origin) : dataflow_(pack(dataflow)), origin_(origin) {
  static std::atomic<int64_t> count = 0;
  number_ = ++count;
  for (const Value input : dataflow.inputs) inputs_.push_back(port_of(dataflow.nodes[input]));
  for (const Value output : dataflow.outputs) outputs_.push_back(port_of(dataflow.nodes[output]));
  for (const WriteBack& write_back : dataflow.write_backs) inputs_[write_back.input].is_written = true;
  if (!can_fault(dataflow)) return;
  const Dataflow checks = faulting_part(dataflow);
  checks_ = pack(checks);
  const std::vector<int> uses = checks.count_uses();
  for (const Value input : checks.inputs) is_checked_.push_back(uses[input] > 0);
}

// A segment of backward runs alone only in place of a tape's program, which is either still being compiled or not worth
// compiling. So it makes do with the kernels of single ops.
const Executable& Subprogram::executable() const {
  return code_.get([&] {
    return origin_ == Origin::kBackward ? compile_unoptimised(dataflow_->unpack())
                                        : make_runner(optimise(dataflow_->unpack()));
  });
}

void Subprogram::run(ArrayRef<Argument> arguments, Storages& outputs) const {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].storage == nullptr) continue;
    Storage& storage = **arguments[i].storage;
    inputs_[i].is_written ? before_writing(storage, kOpAtOnce) : before_reading(storage, kOpAtOnce);
  }
  run_regardless(arguments, outputs);
}

void Subprogram::run_regardless(ArrayRef<Argument> arguments, Storages& outputs) const {
  std::vector<InputMemory> bound(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) bound[i].data = address_of(arguments[i], inputs_[i].dtype);
  executable().run(bound, outputs);
}

void Subprogram::perform(const std::shared_ptr<const Subprogram>& subprogram, ArrayRef<Argument> arguments,
                         Storages& outputs) {
  Tape* tape = Tape::active();
  tape != nullptr ? tape->append(subprogram, arguments, outputs) : subprogram->run(arguments, outputs);
}

void Subprogram::check_operands(ArrayRef<Argument> arguments, ValuesOf values_of) const {
  if (!checks_) return;
  std::vector<InputMemory> bound(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_checked_[i]) continue;
    const auto& [storage, offset] = arguments[i];
    if (storage != nullptr) bound[i].holder = values_of(*storage);
    bound[i].data = storage != nullptr ? address_of(*bound[i].holder, offset, inputs_[i].dtype)
                                       : address_of(arguments[i], inputs_[i].dtype);
  }
  Storages none;
  checking_code_.get([&] { return make_runner(optimise(checks_->unpack())); }).run(bound, none);
}

}  // namespace astern::dispatch
