#include "engine/function_trace.h"

#include <mutex>

#include "astern/engine/tracked.h"
#include "core/check.h"
#include "core/printable.h"
#include "engine/dependencies.h"

namespace astern::engine {
namespace {

void store(const std::shared_ptr<TrackedCell>& cell, int64_t value) {
  if (FunctionTrace* trace = FunctionTrace::active()) return trace->write(cell, value);
  cell->value = value;
}

}  // namespace

std::string TrackedCell::describe_change(int64_t was, int64_t now) const {
  const std::lock_guard lock(owner_lock);
  const std::string subject = owner.empty() ? what : fmt::format("{} ({})", what, printable(owner));
  if (describe == nullptr) return subject + " has changed";
  return fmt::format("{} was {}, now {}", subject, describe(was), describe(now));
}

int64_t value_of(const std::shared_ptr<TrackedCell>& cell) {
  FunctionTrace* trace = FunctionTrace::active();
  return trace != nullptr ? trace->read(cell) : cell->value.load();
}

FunctionTrace*& FunctionTrace::current() {
  thread_local FunctionTrace* trace = nullptr;
  return trace;
}

void refuse_in_backward_trace(std::string_view action) {
  if (FunctionTrace::active() == nullptr) dispatch::refuse_if_recording(action);
}

void refuse_in_function_trace(std::string_view action) {
  if (FunctionTrace::active() != nullptr) dispatch::refuse_if_recording(action);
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
  return value_of(cell_);
}

void Tracked::set(int64_t value) { store(cell_, value); }

void Tracked::set_owner(std::string name) {
  const std::lock_guard lock(cell_->owner_lock);
  cell_->owner = std::move(name);
}

Tracked::Scope::Scope(const Tracked& number, int64_t value) : cell_(number.cell_), before_(number.get()) {
  cell_->is_scoped = true;
  store(cell_, value);
}

Tracked::Scope::~Scope() {
  if (cell_) store(cell_, before_);
}

}  // namespace astern::engine
