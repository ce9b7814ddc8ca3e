#include "engine/fake_tracker.h"

#include <unordered_map>

namespace astern::engine {
namespace {

thread_local FakeTracker* innermost = nullptr;

}  // namespace

FakeTracker::FakeTracker() : installed_(innermost, this) {}

void FakeTracker::note(const std::shared_ptr<TensorImpl>& fake) {
  const bool is_outline = fake->array.storage()->placeholder()->trace == 0;
  if (innermost != nullptr && !is_outline) innermost->made_.push_back(fake);
}

void FakeTracker::note_recorder(const dispatch::Recorder& recorder) {
  if (innermost != nullptr)
    innermost->traces_.try_emplace(recorder.trace(), TraceRecord{recorder.share_dataflow(), {}});
}

void FakeTracker::note_input(TraceInput input) {
  if (innermost == nullptr) return;
  const Placeholder place = *input.fake.lock()->placeholder();
  if (input.real.defined() && input.real.impl()->array.is_fake()) return;
  note_recorder(*dispatch::Recorder::active());
  innermost->traces_.at(place.trace).inputs.insert_or_assign(place.value, std::move(input));
}

KeptFakes FakeTracker::find_kept() const {
  variable_list alive;
  std::unordered_map<const TensorImpl*, size_t> own_handles;
  for (const std::weak_ptr<TensorImpl>& made : made_) {
    const Tensor fake(made.lock());
    if (!fake.defined() || fake.impl()->is_number) continue;
    for (const Tensor* handle : {&fake, &std::as_const(fake.impl()->base), &std::as_const(fake.impl()->grad)}) {
      ++own_handles[handle->impl().get()];
    }
    alive.push_back(fake);
  }
  std::erase_if(alive, [&](const Tensor& fake) { return fake.use_count() <= own_handles[fake.impl().get()]; });
  if (alive.empty()) return {{}, {}};
  return {std::move(alive), traces_};
}

}  // namespace astern::engine
