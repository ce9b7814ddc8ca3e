// The kinds of statement that random programs are made of. Each takes its choices and operands from the scene.
#pragma once

#include "test/tracing/random_scene.h"

namespace astern::test {

void random_op(Scene& scene);
void random_function(Scene& scene);
void random_hook(Scene& scene);

/// A tensor that requires grad: a new leaf if there is none.
Tensor differentiable_operand(Scene& scene);

/// What a hook or a custom backward does with a gradient. It depends on its arguments alone, so it may be traced.
struct Behaviour {
  const char* name;
  Tensor (*apply)(const Tensor& grad, const Tensor& state);
  bool is_traceable = true;
};

/// Behaviours go by number, so that a key can hold one.
int64_t pick_behaviour(Scene& scene);
const Behaviour& behaviour(int64_t number);

SideEffect pick_side_effect(Scene& scene);

/// Runs a whole program, with whatever backward is switched on.
Transcript run_random_program(const Structure& structure, uint64_t data_seed);
/// Runs one that calls a function, which is compiled unless `EagerAutograd` is on.
Transcript run_random_function(const Structure& structure, uint64_t data_seed, const CompileOptions& options);

}  // namespace astern::test
