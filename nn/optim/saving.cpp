#include "astern/nn/optim/optimizer.h"
#include "core/check.h"
#include "nn/optim/field.h"

namespace astern::optim {

std::vector<Field> OptimizerOptions::fields() { fail("Optimizer: to save or load these options, override serialize"); }

std::vector<Field> OptimizerParamState::fields() { fail("Optimizer: to save or load this state, override serialize"); }

std::unique_ptr<OptimizerParamState> Optimizer::make_param_state() const {
  fail("Optimizer: to load this optimiser's state, override make_param_state or load");
}

}  // namespace astern::optim
