#include "astern/nn/files/serialize.h"

#include "core/check.h"
#include "nn/files/module_state.h"

namespace astern::serialize {

OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor) {
  archive.write("0", tensor);
  return archive;
}

InputArchive& operator>>(InputArchive& archive, Tensor& tensor) {
  archive.read("0", tensor);
  return archive;
}

OutputArchive& operator<<(OutputArchive& archive, const std::vector<Tensor>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) archive.write(std::to_string(i), tensors[i]);
  return archive;
}

InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors) {
  if (archive.keys().empty()) return archive;
  Tensor next;
  archive >> next;  // Throws, so that an archive of something else does not pass for an empty vector.
  size_t count = 0;
  do {
    tensors.push_back(std::exchange(next, Tensor()));
  } while (archive.try_read(std::to_string(++count), next));
  return archive;
}

OutputArchive& operator<<(OutputArchive& archive, const nn::Module& module) {
  module.save(archive);
  return archive;
}

InputArchive& operator>>(InputArchive& archive, nn::Module& module) {
  check_holds_only(archive, module);
  module.load(archive);
  return archive;
}

OutputArchive& operator<<(OutputArchive& archive, const std::shared_ptr<const nn::Module>& module) {
  if (!module) fail("save: the module is null");
  return archive << *module;
}

InputArchive& operator>>(InputArchive& archive, const std::shared_ptr<nn::Module>& module) {
  if (!module) fail("load: the module is null; make one of the saved shape, and load into that");
  return archive >> *module;
}

OutputArchive& operator<<(OutputArchive& archive, const optim::Optimizer& optimizer) {
  optimizer.save(archive);
  return archive;
}

InputArchive& operator>>(InputArchive& archive, optim::Optimizer& optimizer) {
  optimizer.load(archive);
  return archive;
}

}  // namespace astern::serialize
