#pragma once

#include "astern/engine/forward.h"

namespace astern {

class ConversionMethods {};

}  // namespace astern
