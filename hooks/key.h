// How a hook appears in a signature.
#pragma once

#include "cache/signature.h"
#include "engine/hook_table.h"

namespace astern::hooks {

/// Adds the hook's phase and output, and its type unless `is_opaque`.
void add_hook(cache::Signature& signature, const engine::HookEntry& entry, bool is_opaque);

/// Adds the values that a hook's `collect` specialises on. Its tensors are left to the derived class.
class SignedHookKey : public HookKey {
 protected:
  ~SignedHookKey() = default;

  /// Calls `hook.collect`. If there is a `name`, an explanation of a miss gives it with each value that is added.
  void collect(const Hook& hook, std::string_view name = {});
  /// Gives the name that `collect` was called with to the signature's latest entry.
  void name_entry();

  cache::Signature signature_;

 private:
  void add(std::string_view text) final;
  void add(IntArrayRef list) final;
  void add_number(const Scalar& value) final;

  std::string_view name_;
};

}  // namespace astern::hooks
