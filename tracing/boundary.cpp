#include "tracing/boundary.h"

#include "dispatch/pending.h"
#include "dispatch/perform.h"
#include "engine/history.h"
#include "engine/tensor_impl.h"

namespace astern::tracing {
namespace {

Array placed_in(const Tensor& source, const Layout& relative) {
  const Array& array = source.impl()->array;
  return array.view({relative.sizes, relative.strides, array.layout().offset + relative.offset});
}

}  // namespace

std::vector<compiler::InputMemory> Boundary::bind(const LiftedList& lifted, const dispatch::Subprogram& code) const {
  constexpr dispatch::Cut kBackward{"a backward pass outside it"};
  std::vector<compiler::InputMemory> bound;
  bound.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Array& array = lifted[inputs[i]].tensor.impl()->array;
    if (array.is_fake()) dispatch::fail_on_escaped_fake();
    code.inputs()[i].is_written ? before_writing(*array.storage(), kBackward)
                                : before_reading(*array.storage(), kBackward);
    bound.push_back({array.data(), array.storage()});
  }
  return bound;
}

std::vector<dispatch::Argument> Boundary::arguments(const LiftedList& lifted) const {
  std::vector<dispatch::Argument> list;
  list.reserve(inputs.size());
  for (const int32_t position : inputs) {
    const Array& array = lifted[position].tensor.impl()->array;
    list.push_back({&array.storage(), array.layout().offset});
  }
  return list;
}

void Boundary::drop_consumed(LiftedList& lifted) const {
  for (size_t i = 0; i < lifted.size(); ++i) {
    if (!is_kept[i]) lifted[i].tensor.reset();
  }
}

void Boundary::bump_versions(const LiftedList& lifted) const {
  for (const Bump& bump : bumps) engine::count_change(*lifted[bump.lifted].tensor.impl(), bump.by);
}

variable_list Boundary::gather(const LiftedList& lifted, const Storages& made) const {
  variable_list tensors;
  tensors.reserve(results.size());
  const auto counter_of = [&](size_t owner, int64_t version) {
    if (owner == lifted.size() + tensors.size()) return make_small<engine::Version>(version);
    return (owner < lifted.size() ? lifted[owner].tensor : tensors[owner - lifted.size()]).impl()->version;
  };
  for (const auto& [kind, index, dtype, layout, counter, version, is_inference] : results) {
    if (kind == Result::Kind::kLifted) {
      tensors.push_back(lifted[index].tensor);
    } else if (kind == Result::Kind::kView) {
      const Tensor& base = tensors[index];
      tensors.push_back(engine::make_view(base, placed_in(base, layout).layout(), engine::ViewKind::kPlain));
    } else {
      Array array =
          kind == Result::Kind::kInLifted ? placed_in(lifted[index].tensor, layout) : Array(made[index], dtype, layout);
      auto impl = engine::make_impl(std::move(array), counter_of(counter, version));
      impl->is_inference = is_inference;
      tensors.emplace_back(std::move(impl));
    }
  }
  return tensors;
}

Storages Boundary::placeholders() const {
  Storages storages;
  for (const auto& [bytes, device] : outputs) storages.push_back(make_small<Storage>(Placeholder(), bytes, device));
  return storages;
}

}  // namespace astern::tracing
