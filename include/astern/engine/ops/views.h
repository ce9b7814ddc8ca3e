#pragma once

#include "astern/engine/forward.h"

namespace astern {

class ViewMethods {};

}  // namespace astern
