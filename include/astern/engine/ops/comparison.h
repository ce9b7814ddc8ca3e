#pragma once

#include "astern/engine/forward.h"

namespace astern {

class ComparisonMethods {};

}  // namespace astern
