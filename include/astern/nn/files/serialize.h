// Saving and loading one thing: a tensor, a vector of tensors, a module, an optimiser, or any type with the two
// operators below.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "astern/nn/files/archive.h"
#include "astern/nn/module.h"
#include "astern/nn/optim/optimizer.h"

#pragma GCC visibility push(default)
namespace astern {
namespace serialize {

/// Under the key `0`.
OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor);
InputArchive& operator>>(InputArchive& archive, Tensor& tensor);

/// Under `0`, `1` and so on. Reading adds to the end of the vector.
OutputArchive& operator<<(OutputArchive& archive, const std::vector<Tensor>& tensors);
InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors);

/// By the module's `save` and `load`. Reading also refuses keys that its `save` would not write.
OutputArchive& operator<<(OutputArchive& archive, const nn::Module& module);
InputArchive& operator>>(InputArchive& archive, nn::Module& module);
OutputArchive& operator<<(OutputArchive& archive, const std::shared_ptr<const nn::Module>& module);
InputArchive& operator>>(InputArchive& archive, const std::shared_ptr<nn::Module>& module);

/// The same through a holder. They throw if it is empty.
template <class M>
OutputArchive& operator<<(OutputArchive& archive, const nn::ModuleHolder<M>& holder) {
  return archive << static_cast<const nn::Module&>(*holder);
}
template <class M>
InputArchive& operator>>(InputArchive& archive, const nn::ModuleHolder<M>& holder) {
  return archive >> static_cast<nn::Module&>(*holder.ptr());
}

/// By the optimiser's `save` and `load`.
OutputArchive& operator<<(OutputArchive& archive, const optim::Optimizer& optimizer);
InputArchive& operator>>(InputArchive& archive, optim::Optimizer& optimizer);

}  // namespace serialize

/// `where` is a path or a stream, or anything else that `OutputArchive::save_to` takes.
template <class Value, class... Where>
void save(const Value& value, Where&&... where) {
  serialize::OutputArchive archive;
  archive << value;
  archive.save_to(std::forward<Where>(where)...);
}

/// `where` is a path or a stream, or anything else that `InputArchive::load_from` takes.
template <class Value, class... Where>
void load(Value& value, Where&&... where) {
  serialize::InputArchive archive;
  archive.load_from(std::forward<Where>(where)...);
  archive >> value;
}

}  // namespace astern
#pragma GCC visibility pop
