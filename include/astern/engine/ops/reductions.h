#pragma once

#include "astern/engine/forward.h"

namespace astern {

class ReductionMethods {};

}  // namespace astern
