#include "tracing/hook_fields.h"

#include <bit>

#include "core/check.h"
#include "engine/needs.h"
#include "engine/plan.h"

namespace astern::tracing {
namespace {

using cache::Field;
using engine::Phase;

std::string describe_hook(IntArrayRef values) {
  const auto* type = std::bit_cast<const engine::UserType*>(values[2]);
  return fmt::format("({}{}, {})", name_of(static_cast<Phase>(values[0])),
                     values[1] == 0 ? "" : fmt::format(" on output {}", values[1]),
                     type != nullptr ? type->name : "ordinary");
}

constexpr Field kHook{"hook", describe_hook, cache::Role::kOptional, "Register hooks once, before the loop"};
constexpr Field kHookText{"hook's key", [](IntArrayRef values) { return '"' + cache::unpack(values) + '"'; }};
constexpr Field kHookList{"hook's key"};
constexpr Field kHookNumber{"hook's key", describe_number, cache::Role::kPlain, cache::kPassAsTensor};

}  // namespace

void add_hook(cache::Signature& signature, const engine::HookEntry& entry, bool is_opaque) {
  const intptr_t type = is_opaque ? 0 : reinterpret_cast<intptr_t>(entry.type);
  signature.add(kHook, {static_cast<int64_t>(entry.phase), entry.output, type});
}

void add_number(cache::Signature& signature, const Field& field, const Scalar& value) {
  signature.add(field, {value.isFloatingPoint(), engine::bits_of(value)});
}

std::string describe_number(IntArrayRef values) {
  return values[0] != 0 ? to_text(Scalar(std::bit_cast<double>(values[1]))) : to_text(Scalar(values[1]));
}

void SignedHookKey::add(std::string_view text) { signature_.add(kHookText, cache::pack(text)); }
void SignedHookKey::add(IntArrayRef list) { signature_.add(kHookList, list); }
void SignedHookKey::add_number(const Scalar& value) { tracing::add_number(signature_, kHookNumber, value); }

}  // namespace astern::tracing
