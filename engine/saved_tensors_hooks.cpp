#include "astern/engine/saved_tensors_hooks.h"

#include "astern/engine/modes.h"
#include "core/scoped_value.h"
#include "engine/packing.h"
#include "engine/thread_state.h"

namespace astern::autograd::graph {

class saved_tensors_hooks::Impl final : engine::Packer {
 public:
  explicit Impl(std::function<Unpacker(const Tensor&)> pack) : pack_(std::move(pack)) {}

 private:
  class PackedByHook final : public engine::Packed {
   public:
    explicit PackedByHook(Unpacker unpack) : unpack_(std::move(unpack)) {}

    Tensor unpack() override {
      const NoGradGuard no_grad;
      return unpack_();
    }

   private:
    Unpacker unpack_;
  };

  std::shared_ptr<engine::Packed> pack(const Tensor& tensor) override {
    const NoGradGuard no_grad;
    const ScopedValue no_packer(engine::thread_state().packer, nullptr);
    return std::make_shared<PackedByHook>(pack_(tensor.detach()));
  }

  // An enclosing checkpoint still has to know.
  engine::Dependencies* dependencies() override {
    return installed_.before() != nullptr ? installed_.before()->dependencies() : nullptr;
  }

  std::function<Unpacker(const Tensor&)> pack_;
  ScopedValue<engine::Packer*> installed_{engine::thread_state().packer, this};
};

saved_tensors_hooks::saved_tensors_hooks(std::function<Unpacker(const Tensor&)> pack)
    : impl_(std::make_unique<Impl>(std::move(pack))) {}

saved_tensors_hooks::~saved_tensors_hooks() = default;

}  // namespace astern::autograd::graph
