// Ops are written in the engine's terms, such as `wrap`, `differentiable` and `fused`, so those need no prefix here.
#pragma once

#include "core/dtypes.h"
#include "engine/access.h"
#include "engine/creation.h"

namespace astern::ops {
using namespace engine;
}
