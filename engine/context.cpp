#include "astern/engine/context.h"

namespace astern {

Context& globalContext() {
  static constinit Context context;
  return context;
}

}  // namespace astern
