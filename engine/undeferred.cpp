#include "astern/engine/undeferred.h"

#include "dispatch/side_effects.h"
#include "dispatch/tape.h"

namespace astern::engine {

struct Undeferred::Impl {
  dispatch::Tape::Pause no_tape;
};

Undeferred::Undeferred() : impl_(std::make_unique<Impl>()) {
  dispatch::SideEffectWatch::note("runs ops that are not deferred");
}
Undeferred::~Undeferred() = default;

}  // namespace astern::engine
