#pragma once

#include "astern/engine/forward.h"

namespace astern {

class PointwiseMethods {};

}  // namespace astern
