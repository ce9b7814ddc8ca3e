// The whole public API.
#pragma once

#include "astern/cache/cache.h"
#include "astern/compiler/compiler.h"
#include "astern/core/log.h"
#include "astern/core/memory.h"
#include "astern/core/threads.h"
#include "astern/engine/autograd.h"
#include "astern/engine/gradcheck.h"
#include "astern/engine/modes.h"
#include "astern/engine/node.h"
#include "astern/engine/ops/activations.h"
#include "astern/engine/ops/losses.h"
#include "astern/engine/ops/tensor_index.h"
#include "astern/engine/tensor.h"
#include "astern/hooks/hooks.h"
#include "astern/hooks/traced.h"
#include "astern/nn/nn.h"
