#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "astern/engine/forward.h"
#include "astern/engine/ops/comparison.h"
#include "astern/engine/ops/complex.h"
#include "astern/engine/ops/conversion.h"
#include "astern/engine/ops/elements.h"
#include "astern/engine/ops/factories.h"
#include "astern/engine/ops/indexing.h"
#include "astern/engine/ops/operators.h"
#include "astern/engine/ops/pointwise.h"
#include "astern/engine/ops/products.h"
#include "astern/engine/ops/random.h"
#include "astern/engine/ops/rearrangements.h"
#include "astern/engine/ops/reductions.h"
#include "astern/engine/ops/scans.h"
#include "astern/engine/ops/solvers.h"
#include "astern/engine/ops/sorting.h"
#include "astern/engine/ops/views.h"
#include "astern/engine/storage_handle.h"
#include "astern/engine/tensor_type.h"

#pragma GCC visibility push(default)
namespace astern {

namespace engine {
struct TensorImpl;
}
/// What the handles to one tensor point at. Its address identifies the tensor.
using engine::TensorImpl;

/// A shared handle to strided data and its autograd state. Copying the handle copies nothing else, and `const` protects
/// only the handle. Each family of ops adds its methods through an empty base class, declared beside its functions.
///
/// Any number of threads may read a tensor, use it in ops, and run backward into it. Changing one while another thread
/// uses it needs the caller's own lock. Whatever needs its data, shape or history throws on an undefined tensor, except
/// that `requires_grad` is false and `numel` is 0.
class Tensor : public ComparisonMethods,
               public ComplexMethods,
               public ConversionMethods,
               public ElementMethods,
               public FactoryMethods,
               public IndexingMethods,
               public PointwiseMethods,
               public ProductMethods,
               public RandomMethods,
               public RearrangementMethods,
               public ReductionMethods,
               public ScanMethods,
               public SolverMethods,
               public SortingMethods,
               public ViewMethods {
 public:
  /// Undefined.
  Tensor() = default;
  /// For the library; see `impl`.
  explicit Tensor(std::shared_ptr<engine::TensorImpl> impl) : impl_(std::move(impl)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// Assigning to a variable points it at another tensor.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  /// Assigning to a temporary, as in `t[0] = x`, writes its elements.
  Tensor& operator=(const Tensor& source) &&;
  Tensor& operator=(const Scalar& value) &&;

  /// Whether this handle points at a tensor. `reset` makes it undefined, and leaves other handles alone.
  bool defined() const { return impl_ != nullptr; }
  void reset() { impl_.reset(); }
  /// Whether both are handles to one tensor, or both undefined. A view is another tensor.
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }
  /// How many handles there are, the library's included; 0 if undefined.
  size_t use_count() const { return impl_.use_count(); }

  // Shape and type. A negative dimension counts from the end.

  /// A 0-dim tensor has no sizes and one element.
  int64_t dim() const;
  int64_t ndimension() const { return dim(); }
  int64_t numel() const;
  /// The lists are borrowed, until the tensor is destroyed or its layout changes. Strides count elements, not bytes.
  /// `size` and `stride` throw if there is no such dimension.
  IntArrayRef sizes() const;
  int64_t size(int64_t dim) const;
  IntArrayRef strides() const;
  int64_t stride(int64_t dim) const;
  /// In elements, from the start of the storage. Code that reads it cannot be compiled.
  int64_t storage_offset() const;
  /// Whether the elements lie in that order with no gaps. `ChannelsLast` is false unless there are four dimensions.
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  /// Compares whole shapes, not counts of elements.
  bool is_same_size(const Tensor& other) const { return sizes() == other.sizes(); }
  /// Whether the two share a storage, even if no element. Code that asks cannot be compiled.
  bool is_alias_of(const Tensor& other) const;
  /// The memory that it shares with its views. Code that asks cannot be compiled.
  StorageHandle storage() const;
  bool has_storage() const { return defined(); }

  /// The type of the elements.
  Dtype scalar_type() const;
  Dtype dtype() const { return scalar_type(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_signed() const { return isSignedType(scalar_type()); }
  /// It is false if the tensor is undefined.
  bool is_complex() const;
  /// The bytes in one element, and in `numel()` of them, whatever the storage holds.
  int64_t element_size() const { return static_cast<int64_t>(itemsize()); }
  size_t itemsize() const { return elementSize(scalar_type()); }
  size_t nbytes() const { return numel() * itemsize(); }
  /// Where the elements are. A GPU always has its index here.
  Device device() const;
  bool is_cpu() const { return device().is_cpu(); }
  bool is_cuda() const { return device().is_cuda(); }
  bool is_mps() const { return false; }
  /// The device's index, which for the CPU is -1.
  DeviceIndex get_device() const { return device().index(); }
  /// The same for every tensor: there are no sparse ones.
  Strided layout() const { return kStrided; }
  bool is_sparse() const { return false; }
  /// The device and dtype, as in `CPUFloatType`.
  std::string toString() const;
  DeprecatedTypeProperties type() const { return {device().type(), scalar_type()}; }
  /// The dtype and device, but not `requires_grad`.
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }

  // Autograd.

  /// True of a leaf that was told to, of a result with a history, and of a view of either.
  bool requires_grad() const;
  /// Only a floating-point leaf can require gradients, and only a leaf can stop.
  const Tensor& requires_grad_(bool on = true) const;
  const Tensor& set_requires_grad(bool on) const { return requires_grad_(on); }
  /// Whether it has no history. That includes every tensor that requires no gradient.
  bool is_leaf() const;
  /// The node that made this tensor, or null for a leaf; and which of that node's results this is.
  std::shared_ptr<autograd::Node> grad_fn() const;
  int64_t output_nr() const;

  /// Undefined until a backward pass gives it a value. Asking a tensor that is no leaf and does not retain it warns.
  const Tensor& grad() const;
  /// The handle itself, to assign to or `reset`.
  Tensor& mutable_grad() const;
  /// Makes backward fill `grad()` of a tensor that is not a leaf, with the value after the tensor's hooks. It does
  /// nothing to a leaf, and throws unless the tensor requires gradients.
  void retain_grad() const;
  bool retains_grad() const;

  /// Adds the gradient of this tensor to the `grad()` of each leaf it came from, or of `inputs` alone. `gradient` may
  /// be left out for a tensor of one element. Saved tensors are freed unless `retain_graph`, whose default is
  /// `create_graph`; with that, the pass is itself recorded, for higher derivatives.
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = std::nullopt, bool create_graph = false,
                std::optional<TensorList> inputs = std::nullopt) const;

  /// The same data with no history. Changes to it count as changes to this tensor.
  Tensor detach() const;
  Tensor tensor_data() const { return detach(); }
  /// Makes this very tensor a leaf that requires no gradient. Throws for a view.
  Tensor& detach_() const;
  /// The same data with no history. Changes to it are not noticed by autograd.
  Tensor data() const;
  Tensor variable_data() const { return data(); }
  /// The old name of `data_ptr<T>`.
  template <class T>
  T* data() const {
    return data_ptr<T>();
  }
  /// Points this tensor, through every handle, at the data of another. Its autograd state stays.
  void set_data(const Tensor& source) const;

  /// How many in-place ops this tensor and its views have seen. Throws for an inference tensor.
  int64_t _version() const;
  /// Whether autograd knows it as a view of another tensor. The result of `detach` is not one.
  bool is_view() const;
  /// The tensor that this is a view of. Throws unless `is_view`.
  const Tensor& _base() const;
  /// Whether it is an inference tensor; see `InferenceMode`.
  bool is_inference() const;

  // Hooks. Any callable is one; so are the result of `traced` and a `std::shared_ptr<Hook>`. `name` appears in logs.

  /// `hook(grad)` runs when this tensor's gradient is complete. It may return a replacement of the same shape and
  /// dtype. Throws unless the tensor requires gradients.
  HookHandle register_hook(HookFor<HookKind::kTensor> hook, std::string name = {}) const;
  /// `hook(leaf)` runs after backward has added to this leaf's `grad()`, or found the gradient undefined. Throws unless
  /// this is a leaf that requires gradients.
  HookHandle register_post_accumulate_grad_hook(HookFor<HookKind::kPostAccumulate> hook, std::string name = {}) const;
  /// `handle.remove()`, whichever tensor the hook is on.
  void remove_hook(const HookHandle& handle) const;
  /// By the number that a handle from `register_hook` converts to. Throws if no hook ever had that number.
  void remove_hook(unsigned position) const;

  /// The library's own view of the tensor.
  const std::shared_ptr<engine::TensorImpl>& impl() const { return impl_; }
  /// The key of the tensor in an optimiser's `state()`.
  TensorImpl* unsafeGetTensorImpl() const { return impl_.get(); }

 private:
  std::shared_ptr<engine::TensorImpl> impl_;
};

}  // namespace astern
#pragma GCC visibility pop
