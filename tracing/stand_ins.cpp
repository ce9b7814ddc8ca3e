#include "tracing/stand_ins.h"

#include <algorithm>

#include "core/check.h"
#include "engine/fake_tracker.h"
#include "engine/tensor_impl.h"

namespace astern::tracing {
namespace {

using engine::array_of;
using engine::impl_of;
using ResultKind = Boundary::Result::Kind;

}  // namespace

bool lies_within(const Layout& part, const Layout& whole) {
  return part.numel() == 0 || (part.offset >= whole.offset && part.offset + part.span() <= whole.offset + whole.span());
}

StandIns::StandIns(dispatch::Recorder& recorder, const LiftedList& lifted)
    : recorder_(recorder), lifted_(lifted), fakes_(lifted.size()), first_versions_(lifted.size()) {
  const auto count = static_cast<int32_t>(lifted.size());
  const std::vector<int64_t> sizes = input_sizes(lifted);
  Storages storages(count);
  for (int32_t i = 0; i < count; ++i) {
    if (!lifted[i].tensor.defined() || lifted[i].memory != i) continue;
    storages[i] = recorder.input(lifted[i].tensor.dtype(), sizes[i], lifted[i].tensor.device());
    engine::FakeTracker::note_input({storages[i], lifted[i].tensor});
    if (!lifted[i].is_writable) recorder.forbid_writes(*storages[i]);
    boundary_.inputs.push_back(i);
  }

  boundary_.is_kept.resize(count);
  for (int32_t i = 0; i < count; ++i) {
    if (!lifted[i].tensor.defined()) continue;
    if (lifted[i].identity != i) {
      fakes_[i] = fakes_[lifted[i].identity];
      continue;
    }
    const std::shared_ptr<Storage>& storage = storages[lifted[i].memory];
    fakes_[i] = make_stand_in(i, storage, offset_in_input(lifted, i));
    first_versions_[i] = *impl_of(fakes_[i]).version;
    counters_.try_emplace(impl_of(fakes_[i]).version.get(), i);
    occupants_[storage.get()].push_back(i);
    // An input holds only the storage that it starts in, and `from_blob` can put the rest in another.
    if (lifted[i].memory != i) keep(i);
  }
}

Tensor StandIns::make_stand_in(int32_t position, const std::shared_ptr<Storage>& storage, int64_t offset) const {
  const Lifted& lifted = lifted_[position];
  const engine::TensorImpl& real = impl_of(lifted.tensor);
  // The stand-in's version starts from the real tensor's, which only messages show.
  std::shared_ptr<engine::Version> version = lifted.version == position
                                                 ? std::make_shared<engine::Version>(real.version->load())
                                                 : impl_of(fakes_[lifted.version]).version;
  auto fake = engine::make_impl(Array(storage, real.array.dtype(), {real.array.sizes(), real.array.strides(), offset}),
                                std::move(version));
  fake->is_stand_in = true;
  fake->is_number = real.is_number;
  fake->is_inference = real.is_inference;
  fake->requires_grad = lifted.tensor.requires_grad();
  return Tensor(std::move(fake));
}

bool StandIns::is_constant(const Tensor& fake) const {
  return impl_of(fake).is_stand_in && !lifted_[occupants_.at(array_of(fake).storage().get())[0]].is_writable;
}

int32_t StandIns::escape(const Tensor& fake) {
  if (const auto known = result_numbers_.find(fake.impl().get()); known != result_numbers_.end()) return known->second;
  Boundary::Result result = describe(fake);
  const auto number = static_cast<int32_t>(escaped_.size());
  result.counter = counters_.try_emplace(impl_of(fake).version.get(), lifted_.size() + number).first->second;
  if (result.counter < std::ssize(lifted_)) keep(result.counter);
  result_numbers_.emplace(fake.impl().get(), number);
  escaped_.push_back(fake);
  boundary_.results.push_back(std::move(result));
  return number;
}

// Fills in all of the result but its version counter.
Boundary::Result StandIns::describe(const Tensor& fake) {
  const engine::TensorImpl& impl = impl_of(fake);
  const auto result = [&](ResultKind kind, int32_t index, int64_t origin) {
    Layout layout = impl.array.layout();
    layout.offset -= origin;
    return Boundary::Result{kind, index, impl.array.dtype(), std::move(layout), 0, 0, impl.is_inference};
  };
  if (impl.base.defined()) return result(ResultKind::kView, escape(impl.base), array_of(impl.base).layout().offset);

  Storage* storage = impl.array.storage().get();
  const auto occupants = occupants_.find(storage);
  if (occupants == occupants_.end()) {
    const auto [entry, is_new] = output_numbers_.try_emplace(storage, outputs_.size());
    if (is_new) {
      outputs_.push_back(storage);
      boundary_.outputs.push_back({storage->bytes(), storage->device()});
    }
    return result(ResultKind::kInOutput, entry->second, 0);
  }

  // Among the stand-ins in the fake's storage, find the one that the fake came from.
  const int32_t origin = std::ranges::max(occupants->second, {}, [&](int32_t i) {
    return std::tuple(fakes_[i].is_same(fake), lies_within(impl.array.layout(), array_of(fakes_[i]).layout()),
                      impl_of(fakes_[i]).version == impl.version);
  });
  const Layout& whole = array_of(fakes_[origin]).layout();
  ASTERN_ASSERT(lies_within(impl.array.layout(), whole));
  keep(origin);
  return result(fakes_[origin].is_same(fake) ? ResultKind::kLifted : ResultKind::kInLifted, origin, whole.offset);
}

std::shared_ptr<const compiler::Dataflow> StandIns::finish(Boundary& boundary) {
  for (int32_t i = 0; i < std::ssize(fakes_); ++i) {
    if (!fakes_[i].defined() || lifted_[i].version != i) continue;
    if (const int64_t changes = *impl_of(fakes_[i]).version - first_versions_[i]; changes != 0) {
      boundary_.bumps.push_back({i, changes});
      keep(i);
    }
  }
  for (size_t i = 0; i < escaped_.size(); ++i) {
    Boundary::Result& result = boundary_.results[i];
    if (result.counter >= std::ssize(lifted_)) result.version = *impl_of(escaped_[i]).version;
  }
  boundary = std::move(boundary_);
  return recorder_.finish(outputs_);
}

}  // namespace astern::tracing
