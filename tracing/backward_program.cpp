#include "tracing/backward_program.h"

#include <algorithm>
#include <mutex>

namespace astern::tracing {

std::shared_ptr<const Variant> Segment::find(const cache::Signature& signature) const {
  if (planned && planned->signature == signature) return planned;
  const std::lock_guard lock(unplanned_->lock);
  const auto found =
      std::ranges::find_if(unplanned_->variants, [&](const auto& variant) { return variant->signature == signature; });
  return found != unplanned_->variants.end() ? *found : nullptr;
}

bool Segment::has_room() const {
  const std::lock_guard lock(unplanned_->lock);
  return unplanned_->variants.size() < kMostVariants;
}

void Segment::add(std::shared_ptr<const Variant> variant) const {
  const std::lock_guard lock(unplanned_->lock);
  const auto is_same = [&](const auto& other) { return other->signature == variant->signature; };
  if (std::ranges::none_of(unplanned_->variants, is_same)) unplanned_->variants.push_back(std::move(variant));
}

std::shared_ptr<const Variant> make_variant(cache::Signature signature, Recording recording) {
  auto compilation = std::make_shared<Compilation>(std::vector<compiler::Segment>{{recording.dataflow, std::nullopt}});
  return std::make_shared<Variant>(Variant{std::move(signature), std::move(recording), std::move(compilation)});
}

}  // namespace astern::tracing
