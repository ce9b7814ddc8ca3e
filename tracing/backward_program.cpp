#include "tracing/backward_program.h"

#include <algorithm>
#include <mutex>

#include "core/fork.h"

namespace astern::tracing {
namespace {

ProcessMutex unplanned_mutex;

}  // namespace

std::shared_ptr<const Variant> PassSegment::find(const cache::Signature& signature) const {
  if (planned && planned->signature == signature) return planned;
  const std::lock_guard lock(unplanned_mutex);
  const auto found =
      std::ranges::find_if(unplanned_, [&](const auto& variant) { return variant->signature == signature; });
  return found != unplanned_.end() ? *found : nullptr;
}

bool PassSegment::has_room() const {
  const std::lock_guard lock(unplanned_mutex);
  return unplanned_.size() < kMostVariants;
}

void PassSegment::add(std::shared_ptr<const Variant> variant) const {
  const std::lock_guard lock(unplanned_mutex);
  const auto is_same = [&](const auto& other) { return other->signature == variant->signature; };
  if (std::ranges::none_of(unplanned_, is_same)) unplanned_.push_back(std::move(variant));
}

bool BackwardProgram::has_kept_fakes() const {
  return std::ranges::any_of(
      segments, [](const PassSegment& segment) { return segment.planned && segment.planned->recording.kept; });
}

std::shared_ptr<const Variant> make_variant(cache::Signature signature, Recording recording) {
  auto compilation = std::make_shared<Compilation>(std::vector<compiler::Segment>{{recording.dataflow, std::nullopt}});
  auto variant = std::make_shared<Variant>();
  variant->signature = std::move(signature);
  variant->recording = std::move(recording);
  variant->compilation = std::move(compilation);
  return variant;
}

}  // namespace astern::tracing
