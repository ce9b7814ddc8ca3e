// astern does not run TorchScript. These names let a program compile if only some of its paths would, and make those
// paths say what to do instead.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "astern/nn/files/pickle.h"

#pragma GCC visibility push(default)
namespace astern::jit {

using astern::IValue;
using astern::pickle_load;
using astern::pickle_save;

/// It is always empty, since `load` gives none.
class Module {
 public:
  /// These throw.
  IValue forward(const std::vector<IValue>& inputs);
  IValue attr(const std::string& name) const;
  void save(const std::string& filename) const;
  /// There is nothing for these to change.
  void eval() {}
  void train(bool /*on*/ = true) {}
  void to(const TensorOptions& /*options*/) {}
  /// None.
  std::vector<Tensor> parameters() const { return {}; }
};

/// Each throws an `Error` that says how to load the file's weights.
Module load(const std::string& filename, optional<Device> device = nullopt);
Module load(std::istream& stream, optional<Device> device = nullopt);

namespace script {
using jit::Module;
}

}  // namespace astern::jit
#pragma GCC visibility pop
