#include "astern/nn/files/script.h"

#include "core/check.h"

namespace astern::jit {
namespace {

[[noreturn]] void refuse(std::string_view op, std::string_view where) {
  fail(
      "{}: astern does not run TorchScript. Write the model as a torch::nn::Module with the same names, and take the "
      "file's weights with torch::load(model, {})",
      op, where);
}

}  // namespace

IValue Module::forward(const std::vector<IValue>& /*inputs*/) { refuse("jit::Module::forward", "path"); }
IValue Module::attr(const std::string& /*name*/) const { refuse("jit::Module::attr", "path"); }
void Module::save(const std::string& /*filename*/) const { refuse("jit::Module::save", "path"); }
Module load(const std::string& filename, optional<Device> /*device*/) { refuse("jit::load", '"' + filename + '"'); }
Module load(std::istream& /*stream*/, optional<Device> /*device*/) { refuse("jit::load", "stream"); }

}  // namespace astern::jit
