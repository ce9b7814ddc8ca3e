// How a hook appears in a signature.
#pragma once

#include "cache/signature.h"
#include "engine/hook_table.h"

namespace astern::tracing {

/// Adds its place, and its type unless it `is_opaque`.
void add_hook(cache::Signature& signature, const engine::HookEntry& entry, bool is_opaque);

/// Adds a number, which `field` describes with `describe_number`.
void add_number(cache::Signature& signature, const cache::Field& field, const Scalar& value);
std::string describe_number(IntArrayRef values);

/// Adds the values that a hook's `collect` specialises on. Its tensors are left to the derived class.
class SignedHookKey : public HookKey {
 protected:
  ~SignedHookKey() = default;

  cache::Signature signature_;

 private:
  void add(std::string_view text) final;
  void add(IntArrayRef list) final;
  void add_number(const Scalar& value) final;
};

}  // namespace astern::tracing
