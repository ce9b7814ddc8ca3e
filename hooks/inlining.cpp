#include "hooks/inlining.h"

#include "core/check.h"
#include "core/log.h"
#include "dispatch/recorder.h"

namespace astern::hooks {
namespace {

class Inliner final : public Tracer {
 public:
  Inliner(const engine::Plan& plan, const engine::Step& step, TensorList inputs)
      : plan_(plan), step_(step), inputs_(inputs) {}

  void lift(Hook& /*hook*/, HookArgs& /*args*/) override { dispatch::Recorder::active()->note_refusal(""); }

  Tensor input(size_t index) override {
    if (index < inputs_.size()) return inputs_[index];
    fail("Tracer::input: the {} asked for input {}, but its collect() lifted {} tensors", plan_.describe(step_), index,
         inputs_.size());
  }

 private:
  const engine::Plan& plan_;
  const engine::Step& step_;
  TensorList inputs_;
};

}  // namespace

void inline_hook(const engine::Plan& plan, const engine::Step& step, TensorList inputs, HookArgs& args) {
  Inliner inliner(plan, step, inputs);
  step.entry->hook->trace(inliner, args);
}

void report_inlined(const engine::Plan& plan, const engine::Step& step) {
  if (!step.calls_hook() || !logging::enabled(logging::Channel::kHooks)) return;
  logging::info(logging::Channel::kHooks, "inlined " + plan.describe(step));
}

}  // namespace astern::hooks
