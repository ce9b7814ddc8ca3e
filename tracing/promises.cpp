#include "tracing/promises.h"

#include <algorithm>
#include <set>

#include "compiler/dataflow.h"
#include "compiler/graph_fields.h"

namespace astern::tracing {
namespace {

const compiler::Dataflow& recorded() { return dispatch::Recorder::active()->dataflow(); }

int64_t count_other_handles(const std::weak_ptr<engine::TensorImpl>& fake, ArrayRef<const Tensor*> own) {
  const int64_t all = fake.use_count();
  const std::shared_ptr<engine::TensorImpl> impl = fake.lock();
  return impl ? all - std::ranges::count(own, impl, &Tensor::impl) : 0;
}

}  // namespace

std::optional<size_t> first_difference(ArrayRef<Fingerprint> was, ArrayRef<Fingerprint> now) {
  const auto [old_one, new_one] = std::ranges::mismatch(was, now);
  return old_one != was.end() && new_one != now.end() ? std::optional(old_one->visit) : std::nullopt;
}

void PromiseWatch::begin_step(size_t visit, ArrayRef<const Tensor*> tensors) {
  engine::FakeTracker::note_recorder(*dispatch::Recorder::active());
  Watched& step = steps_.emplace_back(Watched{visit, recorded().size(), fake_tracker_.made().size()});
  for (const Tensor* tensor : tensors) {
    if (tensor->defined()) step.fakes.push_back({tensor->impl(), count_other_handles(tensor->impl(), tensors)});
  }
}

Fingerprint PromiseWatch::end_step(ArrayRef<const Tensor*> tensors) {
  Watched& step = steps_.back();
  for (const auto& made : fake_tracker_.made().slice(step.first_made)) step.fakes.push_back({made, 0});
  std::erase_if(step.fakes,
                [&](const Count& count) { return count_other_handles(count.fake, tensors) <= count.other_handles; });

  static constexpr cache::Field kLeft{"tensor"};
  cache::Signature signature;
  for (int32_t node = step.first_node; node < recorded().size(); ++node) {
    compiler::add_node(signature, recorded().nodes[node]);
  }
  for (const Tensor* tensor : tensors) {
    signature.add(kLeft);
    if (!tensor->defined() || !tensor->impl()->array.is_fake()) continue;
    const Array& array = tensor->impl()->array;
    signature.extend({array.storage()->placeholder()->value, array.layout().offset});
    signature.extend(array.sizes());
    signature.extend(array.strides());
  }
  return {step.visit, signature.hash()};
}

std::shared_ptr<KeptBySteps> PromiseWatch::find_kept_fakes() const {
  engine::KeptFakes kept = fake_tracker_.find_kept();
  if (kept.tensors().empty()) return nullptr;
  std::set<const engine::TensorImpl*> is_kept;
  for (const Tensor& tensor : kept.tensors()) is_kept.insert(tensor.impl().get());
  std::vector<size_t> steps_that_kept;
  for (const Watched& step : steps_) {
    if (std::ranges::any_of(step.fakes,
                            [&](const Count& count) { return is_kept.contains(count.fake.lock().get()); })) {
      steps_that_kept.push_back(step.visit);
    }
  }
  return std::make_shared<KeptBySteps>(std::move(kept), std::move(steps_that_kept));
}

}  // namespace astern::tracing
