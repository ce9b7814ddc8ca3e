// Modules, optimisers and data sets.
#pragma once

#include "astern/nn/data/mnist.h"
#include "astern/nn/expanding_array.h"
#include "astern/nn/files/safetensors.h"
#include "astern/nn/files/serialize.h"
#include "astern/nn/init.h"
#include "astern/nn/modules/activation.h"
#include "astern/nn/modules/linear.h"
#include "astern/nn/modules/loss.h"
#include "astern/nn/optim/adam.h"
#include "astern/nn/optim/sgd.h"
