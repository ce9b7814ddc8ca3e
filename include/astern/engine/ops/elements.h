#pragma once

#include "astern/engine/forward.h"

namespace astern {

class ElementMethods {};

}  // namespace astern
