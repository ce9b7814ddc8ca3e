#include "hooks/key.h"

#include <bit>

#include "core/check.h"
#include "core/scoped_value.h"
#include "engine/plan.h"

namespace astern::hooks {
namespace {

using cache::Field;
using engine::Phase;

std::string describe_hook(IntArrayRef values) {
  const auto* type = std::bit_cast<const engine::UserType*>(values[2]);
  return fmt::format("({}{}, {})", name_of(static_cast<Phase>(values[0])),
                     values[1] == 0 ? "" : fmt::format(" on output {}", values[1]),
                     type != nullptr ? type->name : "ordinary");
}

constexpr Field kHook{"hook", describe_hook, cache::FieldRole::kOptional, "Register hooks once, before the loop"};
constexpr Field kHookText{"hook's key", [](IntArrayRef values) { return '"' + cache::unpack(values) + '"'; }};
constexpr Field kHookList{"hook's key"};
constexpr Field kHookNumber{"hook's key", cache::describe_number, cache::FieldRole::kPlain, cache::kPassAsTensor};

}  // namespace

void add_hook(cache::Signature& signature, const engine::HookEntry& entry, bool is_opaque) {
  const intptr_t type = is_opaque ? 0 : reinterpret_cast<intptr_t>(entry.type);
  signature.add(kHook, {static_cast<int64_t>(entry.phase), entry.output, type});
}

void SignedHookKey::collect(const Hook& hook, std::string_view name) {
  const ScopedValue naming(name_, name);
  hook.collect(*this);
}

void SignedHookKey::name_entry() {
  if (!name_.empty()) signature_.name(std::string(name_));
}

void SignedHookKey::add(std::string_view text) {
  signature_.add(kHookText, cache::pack(text));
  name_entry();
}

void SignedHookKey::add(IntArrayRef list) {
  signature_.add(kHookList, list);
  name_entry();
}

void SignedHookKey::add_number(const Scalar& value) {
  cache::add_number(signature_, kHookNumber, value);
  name_entry();
}

}  // namespace astern::hooks
