#pragma once

#include "astern/engine/forward.h"

namespace astern {

class IndexingMethods {};

}  // namespace astern
