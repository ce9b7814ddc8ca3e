#include "tracing/boundary.h"

#include "compiler/prim.h"
#include "engine/tensor_impl.h"

namespace astern::tracing {

std::vector<compiler::Input> Boundary::bind(const LiftedList& lifted) const {
  std::vector<compiler::Input> bound;
  bound.reserve(inputs.size());
  for (const int32_t position : inputs) {
    const Array& array = lifted[position].tensor.impl()->array;
    bound.push_back({prim::host_data(array), array.storage()});
  }
  return bound;
}

void Boundary::drop_consumed(LiftedList& lifted) const {
  for (size_t i = 0; i < lifted.size(); ++i) {
    if (!is_kept[i]) lifted[i].tensor.reset();
  }
}

void Boundary::bump_versions(const LiftedList& lifted) const {
  for (const Bump& bump : bumps) *lifted[bump.lifted].tensor.impl()->version += bump.by;
}

variable_list Boundary::gather(const LiftedList& lifted, const Storages& outputs) const {
  variable_list tensors;
  tensors.reserve(results.size());
  std::vector<const Tensor*> first_over(outputs.size());  // Tensors over one output share a version counter.
  for (const auto& [source, index, dtype, layout] : results) {
    if (source == Result::Source::kLifted) {
      tensors.push_back(lifted[index].tensor);
    } else if (source == Result::Source::kViewOfLifted) {
      const Tensor& base = lifted[index].tensor;
      const int64_t offset = engine::array_of(base).layout().offset + layout.offset;
      tensors.push_back(engine::alias_of(base, {layout.sizes, layout.strides, offset}));
    } else if (first_over[index] != nullptr) {
      tensors.push_back(engine::alias_of(*first_over[index], layout));
    } else {
      first_over[index] = &tensors.emplace_back(engine::wrap({outputs[index], dtype, layout}));
    }
  }
  return tensors;
}

Storages Boundary::placeholders() const {
  Storages storages;
  for (const int64_t bytes : output_bytes) storages.push_back(std::make_shared<Storage>(Placeholder(), bytes));
  return storages;
}

}  // namespace astern::tracing
