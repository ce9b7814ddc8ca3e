#include "kernels/cuda/fixed_source.h"

#include "core/check.h"
#include "kernels/cuda/narrow_source.h"
#include "kernels/cuda/op_source.h"

namespace astern::kernels::cuda {
namespace {

constexpr char kPrelude[] = R"(using u8 = unsigned char;
using i8 = signed char;
using i64 = long long;
using u64 = unsigned long long;
using Element = {};
[[maybe_unused]] constexpr bool kIsFloating = {};
constexpr int kThreads = {};
)";

}  // namespace

std::shared_ptr<const Function> find_fixed_function(const Gpu& gpu, std::string_view name, Dtype dtype,
                                                    std::initializer_list<const char*> parts) {
  static constexpr cache::Field kSource{"fixed source"};
  const auto source = [&] {
    std::string text = dtype == kBFloat16 ? kBFloat16Source : dtype == kHalf ? kHalfSource : "";
    text += fmt::format(kPrelude, element_type(dtype), isFloatingType(dtype), kBlockThreads);
    for (const char* part : parts) text += part;
    return text;
  };
  Recipe recipe{{}, source, [&] { return fmt::format("{} of {}", name, dtype); }};
  recipe.key.add(kSource, static_cast<int64_t>(dtype));
  for (const char* part : parts) recipe.key.extend(reinterpret_cast<intptr_t>(part));
  return find_function(gpu, recipe);
}

void launch_blocks(Queue& queue, const std::shared_ptr<const Function>& function, int64_t blocks,
                   const void* arguments) {
  if (blocks > INT32_MAX) fail("CUDA: this op needs {} blocks of threads, which no GPU can launch; split it", blocks);
  queue.launch(function, {static_cast<unsigned>(blocks)}, {kBlockThreads}, arguments);
}

}  // namespace astern::kernels::cuda
