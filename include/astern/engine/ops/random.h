#pragma once

#include "astern/engine/forward.h"

namespace astern {

class RandomMethods {};

}  // namespace astern
