#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <atomic>
#include <string_view>
#include <unordered_map>

#include "cache/lru.h"
#include "core/allocator.h"
#include "core/check.h"
#include "core/fork.h"
#include "kernels/cpu/convolution_piece.h"
#include "kernels/cpu/jit.h"
#include "kernels/cpu/openmp.h"

namespace astern::kernels::cpu {
namespace {

using namespace conv;
using MemoryDesc = dnnl::memory::desc;
using MemoryDescs = std::array<MemoryDesc, 3>;
using DnnlArguments = std::unordered_map<int, dnnl::memory>;

constexpr int64_t kMostPlans = 1024;

const dnnl::engine& engine() {
  static const dnnl::engine& instance = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return instance;
}

/// A primitive that brings no scratch memory of its own can run on several threads at once.
dnnl::primitive_attr attributes() {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return result;
}

/// oneDNN has one dimension for an image's groups and channels, and none for a weight's single group.
Layout dnnl_layout_of(const Convolution& work, Role role) {
  Layout layout = work.layouts[role];
  if (role == kWeight && work.groups() > 1) return layout;
  const size_t groups = role == kWeight ? 0 : 1;
  layout.sizes[groups + 1] *= work.groups();
  layout.sizes.erase_at(groups);
  layout.strides.erase_at(groups);
  return layout;
}

struct DnnlGeometry {
  explicit DnnlGeometry(const Convolution& work)
      : stride(IntArrayRef(work.geometry.stride).vec()), before(IntArrayRef(work.geometry.padding).vec()) {
    for (size_t d = 0; d < work.rank(); ++d) {
      const auto last = [&](Role role) { return work.layouts[role].sizes[3 + d] - 1; };
      const int64_t excess =
          last(kOutput) * stride[d] - before[d] + last(kWeight) * work.geometry.dilation[d] - last(kInput);
      const int64_t most_padding = std::min(last(kWeight) * work.geometry.dilation[d], last(kInput) + 1);
      is_supported &=
          excess > -stride[d] && std::max(before[d], excess) <= most_padding && stride[d] <= last(kInput) + 1;
      gaps.push_back(work.geometry.dilation[d] - 1);
      after.push_back(std::max<int64_t>(excess, 0));
    }
  }

  dnnl::memory::dims stride, before, gaps, after;
  /// False if the input has room for more windows than the output, or if the padding or the stride dwarfs the rest.
  bool is_supported = true;
};

/// `forward` is the description of the forward form, which the other two take.
template <class Primitive, class... Forward>
typename Primitive::primitive_desc describe(const MemoryDescs& formats, const DnnlGeometry& geometry,
                                            const Forward&... forward) {
  const auto make = [&](auto... leading) {
    const auto& [input, weight, output] = formats;
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine(), leading..., input, weight, output, geometry.stride,
                                              geometry.gaps, geometry.before, geometry.after, forward..., attributes());
#else
    const typename Primitive::desc operation(leading..., input, weight, output, geometry.stride, geometry.gaps,
                                             geometry.before, geometry.after);
    return typename Primitive::primitive_desc(operation, attributes(), engine(), forward...);
#endif
  };
  if constexpr (sizeof...(Forward) == 0) {
    return make(dnnl::prop_kind::forward_training, dnnl::algorithm::convolution_direct);
  } else {
    return make(dnnl::algorithm::convolution_direct);
  }
}

dnnl::primitive_desc describe(Role result, const MemoryDescs& formats, const DnnlGeometry& geometry) {
  auto forward = describe<dnnl::convolution_forward>(formats, geometry);
  if (result == kInput) return describe<dnnl::convolution_backward_data>(formats, geometry, forward);
  if (result == kWeight) return describe<dnnl::convolution_backward_weights>(formats, geometry, forward);
  return forward;
}

/// How oneDNN names an array. In the two backward forms, the result and the output are gradients.
int argument_of(Role role, Role result) {
  constexpr std::array kValues{DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
  constexpr std::array kGradients{DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST};
  return (result != kOutput && (role == result || role == kOutput) ? kGradients : kValues)[role];
}

/// Memory in one of oneDNN's formats.
struct Scratch {
  explicit Scratch(const MemoryDesc& format)
      : block(static_cast<int64_t>(format.get_size())), view(format, engine(), block.data()) {}

  memory::Block block;
  dnnl::memory view;
};

/// A primitive that is ready to run.
struct DnnlPrimitive {
  DnnlPrimitive() = default;
  explicit DnnlPrimitive(const dnnl::primitive_desc_base& description)
      : primitive(description.get()), scratch(description.scratchpad_desc()) {}

  void run(dnnl::stream& stream, DnnlArguments arguments) const {
    const Scratch memory(scratch);
    arguments.emplace(DNNL_ARG_SCRATCHPAD, memory.view);
    primitive.execute(stream, arguments);
    stream.wait();
  }

  dnnl::primitive primitive;
  MemoryDesc scratch;
};

/// Moves the operands to the formats that oneDNN chose, convolves, and moves the result back.
class DnnlPlan {
 public:
  explicit DnnlPlan(const Convolution& work) {
    const DnnlGeometry geometry(work);
    if (!geometry.is_supported) return;
    for (const Role role : kRoles) {
      const Layout layout = dnnl_layout_of(work, role);
      const dnnl::memory::dims sizes = IntArrayRef(layout.sizes).vec();
      plain_[role] = MemoryDesc(sizes, dnnl::memory::data_type::f32, IntArrayRef(layout.strides).vec());
      preferred_[role] = MemoryDesc(sizes, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any);
    }
    const dnnl::primitive_desc description = describe(work.result, preferred_, geometry);
    const std::string_view method = description.impl_info_str();
    if (method.starts_with("ref") || method.find("gemm:") != std::string_view::npos) return;

    convolution_ = DnnlPrimitive(description);
    for (const Role role : kRoles) {
      preferred_[role] = description.query_md(dnnl::query::exec_arg_md, argument_of(role, work.result));
      const MemoryDesc& from = role == work.result ? preferred_[role] : plain_[role];
      const MemoryDesc& to = role == work.result ? plain_[role] : preferred_[role];
      reorders_[role] = DnnlPrimitive(dnnl::reorder::primitive_desc(engine(), from, engine(), to, attributes()));
    }
  }

  bool is_fast() const { return static_cast<bool>(convolution_.primitive); }

  void run(const ConvolutionPiece& piece) const {
    dnnl::stream stream(engine());
    const std::array reordered{Scratch(preferred_[kInput]), Scratch(preferred_[kWeight]), Scratch(preferred_[kOutput])};
    const auto plain = [&](Role role) { return dnnl::memory(plain_[role], engine(), piece.first(role)); };
    for (const Role role : operands_of(piece.result)) {
      reorders_[role].run(stream, {{DNNL_ARG_FROM, plain(role)}, {DNNL_ARG_TO, reordered[role].view}});
    }
    DnnlArguments arguments;
    for (const Role role : kRoles) arguments.emplace(argument_of(role, piece.result), reordered[role].view);
    convolution_.run(stream, std::move(arguments));
    reorders_[piece.result].run(stream,
                                {{DNNL_ARG_FROM, reordered[piece.result].view}, {DNNL_ARG_TO, plain(piece.result)}});
  }

 private:
  MemoryDescs plain_, preferred_;
  std::array<DnnlPrimitive, 3> reorders_;
  DnnlPrimitive convolution_;
};

// Returns the cached plan for `work`, and whether this call had to make it.
std::pair<std::shared_ptr<const DnnlPlan>, bool> plan_for(const Convolution& work) {
  static cache::Lru& plans = *new cache::Lru(kMostPlans);
  static constexpr cache::Field kShape{"shape"};
  cache::Signature signature;
  signature.add(kShape, static_cast<int64_t>(work.result));
  for (const Dims* list : {&work.geometry.stride, &work.geometry.padding, &work.geometry.dilation})
    signature.extend(*list);
  for (const Layout& layout : work.layouts) {
    signature.extend(layout.sizes);
    signature.extend(layout.strides);
  }
  cache::Lru::Item plan = plans.find(signature);
  const bool is_new = plan == nullptr;
  if (is_new) plan = plans.insert(signature, std::make_shared<DnnlPlan>(work));
  return {std::static_pointer_cast<const DnnlPlan>(std::move(plan)), is_new};
}

}  // namespace

bool convolve_with_dnnl(const ConvolutionPiece& piece) {
  static std::atomic<uint64_t> new_plans = 0;
  const ForkBlocker no_fork;
  const ExitBlocker no_exit;
  const OneOpenMpThread serial;  // This covers planning too, since a plan is made for a number of threads.
  try {
    const auto [plan, is_new] = plan_for(piece);
    if (plan->is_fast()) plan->run(piece);
    if (is_new) watch_for_exit(++new_plans);
    return plan->is_fast();
  } catch (const dnnl::error& error) {
    fail("convolution: oneDNN failed with status {} on an input of {} and a weight of {}: {}",
         static_cast<int>(error.status), dnnl_layout_of(piece, kInput).sizes, dnnl_layout_of(piece, kWeight).sizes,
         error.what());
  }
}

}  // namespace astern::kernels::cpu
