#include "tracing/function/declared.h"

#include "core/check.h"
#include "dispatch/recorder.h"
#include "hooks/key.h"

namespace astern::tracing {

std::vector<engine::SavedTensor> saved_by(const engine::NodeImpl& node, cache::Signature* signature) {
  struct Key final : engine::NodeKey {
    cache::Signature& signature() override { return given != nullptr ? *given : ignored; }
    void lift(const engine::SavedTensor& saved, bool /*writable*/) override { list.push_back(saved); }

    cache::Signature* given = nullptr;
    cache::Signature ignored;
    std::vector<engine::SavedTensor> list;
  } key;
  key.given = signature;
  node.collect(key);
  return std::move(key.list);
}

variable_list state_of(const Hook& hook) {
  struct Key final : hooks::SignedHookKey {
    void input(const Tensor& tensor) override { list.push_back(tensor); }

    variable_list list;
  } key;
  hook.collect(key);
  return std::move(key.list);
}

void trace_hook(Hook& hook, TensorList state, HookArgs& args) {
  struct Lender final : Tracer {
    void lift(Hook& lifted, HookArgs& given) override {
      dispatch::refuse_if_recording(kHasOpaqueHook);
      lifted.call(given);
    }
    Tensor input(size_t index) override {
      if (index < state.size()) return state[index];
      fail("Tracer::input: a hook asked for input {}, but its collect() lifted {} tensors", index, state.size());
    }

    TensorList state;
  } tracer;
  tracer.state = state;
  hook.trace(tracer, args);
}

}  // namespace astern::tracing
