#include "engine/function_trace.h"

#include "astern/engine/tracked.h"

namespace astern::engine {

FunctionTrace*& FunctionTrace::current() {
  thread_local FunctionTrace* trace = nullptr;
  return trace;
}

void refuse_in_backward_trace(std::string_view action) {
  if (FunctionTrace::active() == nullptr) compiler::refuse_if_recording(action);
}

void refuse_in_function_trace(std::string_view action) {
  if (FunctionTrace::active() != nullptr) compiler::refuse_if_recording(action);
}

Tracked::Tracked(const char* what, int64_t value, Describe describe)
    : cell_(std::make_shared<TrackedCell>(what, value, describe)) {}

Tracked::Tracked(const Tracked& other) : Tracked(other.cell_->what, other.get(), other.cell_->describe) {}

Tracked& Tracked::operator=(const Tracked& other) {
  set(other.get());
  return *this;
}

int64_t Tracked::get() const {
  FunctionTrace* trace = FunctionTrace::active();
  return trace != nullptr ? trace->read(cell_) : cell_->value.load();
}

void Tracked::set(int64_t value) {
  if (FunctionTrace* trace = FunctionTrace::active()) return trace->write(cell_, value);
  cell_->value = value;
}

}  // namespace astern::engine
