#include "astern/engine/tracked.h"

#include <mutex>

#include "core/check.h"
#include "core/printable.h"
#include "engine/call_watch.h"
#include "engine/dependencies.h"

namespace astern::engine {
namespace {

void store(const std::shared_ptr<TrackedCell>& cell, int64_t value) {
  if (CallWatch* watch = CallWatch::active()) watch->note_write(cell, value);
  cell->value = value;
}

}  // namespace

std::string TrackedCell::describe_change(int64_t was, int64_t now) const {
  const std::lock_guard lock(owner_lock);
  const std::string subject = owner.empty() ? what : fmt::format("{} ({})", what, printable(owner));
  if (describe == nullptr) return subject + " has changed";
  return fmt::format("{} was {}, now {}", subject, describe(was), describe(now));
}

Tracked::Tracked(const char* what, int64_t value, Describe describe)
    : cell_(std::make_shared<TrackedCell>(what, value, describe)) {}

Tracked::Tracked(const Tracked& other) : Tracked(other.cell_->what, other.get(), other.cell_->describe) {}

Tracked& Tracked::operator=(const Tracked& other) {
  set(other.get());
  return *this;
}

int64_t Tracked::get() const {
  if (Dependencies* dependencies = Dependencies::active()) dependencies->note_setting(cell_);
  const int64_t value = cell_->value;
  if (CallWatch* watch = CallWatch::active()) watch->note_read(cell_, value);
  return value;
}

void Tracked::set(int64_t value) { store(cell_, value); }

void Tracked::set_owner(std::string name) {
  const std::lock_guard lock(cell_->owner_lock);
  cell_->owner = std::move(name);
}

Tracked::Scope::Scope(const Tracked& number, int64_t value) : cell_(number.cell_), before_(number.get()) {
  store(cell_, value);
}

Tracked::Scope::~Scope() {
  if (cell_) store(cell_, before_);
}

}  // namespace astern::engine
