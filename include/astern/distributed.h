// Training on several processes. It is a library of its own, `astern-mpi`.
#pragma once

#include "astern/astern.h"
#include "astern/engine/undeferred.h"
#include "astern/nn/parallel/distributed_data_parallel.h"
#include "astern/nn/parallel/process_group.h"
