#pragma once

#include "astern/engine/forward.h"

namespace astern {

class RearrangementMethods {};

}  // namespace astern
