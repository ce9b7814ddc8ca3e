#include "core/gpu.h"
#include "core/visit_dtype.h"
#include "dispatch/prim.h"
#include "engine/access.h"

namespace astern {

using namespace engine;

namespace {

Scalar only_element(const char* op, const Tensor& tensor) {
  const Array& array = array_of(tensor, op);
  if (array.numel() != 1) fail("{}: needs a tensor of one element, but the shape is {}", op, array.sizes());
  const void* data = prim::read_data(array, op);
  return visit_dtype(array.dtype(), [&]<class T>(T element) {
    gpu::copy(kCPU, &element, array.device(), data, sizeof element);
    return Scalar(element);
  });
}

}  // namespace

bool is_nonzero(const Tensor& self) { return only_element("is_nonzero", self).toBool(); }

Scalar ElementMethods::item() const { return only_element("item", self(this)); }
bool ElementMethods::is_nonzero() const { return astern::is_nonzero(self(this)); }

void* ElementMethods::data_ptr() const { return prim::expose_data(array_of(self(this), "data_ptr"), "data_ptr"); }

void* ElementMethods::data_of_type(Dtype dtype) const {
  const Dtype found = array_of(self(this), "data_ptr").dtype();
  if (found != dtype)
    fail("data_ptr: asked for {} elements, but the tensor holds {}; convert it with to()", dtype, found);
  return data_ptr();
}

ElementMethods::Shape ElementMethods::shape_of_rank(size_t rank) const {
  const Array& array = array_of(self(this), "accessor");
  if (array.sizes().size() != rank) fail("accessor: asked for {} dimensions, but the shape is {}", rank, array.sizes());
  if (!array.device().is_cpu()) fail("accessor: the tensor is on {}; copy it with cpu()", array.device());
  return {array.sizes().data(), array.strides().data()};
}

}  // namespace astern
