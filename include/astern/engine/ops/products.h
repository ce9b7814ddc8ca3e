#pragma once

#include "astern/engine/forward.h"

namespace astern {

class ProductMethods {};

}  // namespace astern
