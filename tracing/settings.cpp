#include "tracing/settings.h"

#include "astern/engine/modes.h"
#include "core/check.h"
#include "core/environment.h"

namespace astern::tracing {
namespace {

constexpr int64_t kNative = -2, kReference = -1;

std::string describe_compiler(IntArrayRef values) {
  if (values[0] < 0) return values[0] == kNative ? "native" : "reference";
  return fmt::format("custom #{}", values[0]);
}

constexpr cache::Field kCompiler{"compiler", describe_compiler, cache::FieldRole::kPlain,
                                 "Make the Compiler once, and keep it"};
constexpr cache::Field kDefaultDtype{"default dtype", cache::describe_dtype};
constexpr cache::Field kInference{"inference mode", cache::describe_on_or_off};

// The word is the dtype, or `kBool` if autocast is off.
std::string describe_autocast(IntArrayRef values) {
  return static_cast<Dtype>(values[0]) == kBool ? "off" : cache::describe_dtype(values);
}
int64_t word_for(detail::AutocastModes::OfDevice modes) {
  return static_cast<int64_t>(modes.is_enabled ? modes.dtype : kBool);
}

constexpr cache::Field kCpuAutocast{"autocast", describe_autocast}, kGpuAutocast{"autocast on CUDA", describe_autocast};

}  // namespace

CompileOptions completed(CompileOptions options) {
  static const bool kStrict = environment::flag("ASTERN_STRICT");
  static const bool kVerify = environment::flag("ASTERN_VERIFY");
  options.strict |= kStrict;
  options.verify |= kVerify;
  if (!options.compiler) options.compiler = native_compiler();
  return options;
}

int64_t number_of(const std::shared_ptr<Compiler>& compiler) {
  if (compiler == native_compiler()) return kNative;
  if (compiler == reference_compiler()) return kReference;
  return compiler->number();
}

void add_compiler(cache::Signature& signature, int64_t compiler_number) { signature.add(kCompiler, compiler_number); }

cache::Signature settings(int64_t compiler_number) {
  cache::Signature signature;
  add_compiler(signature, compiler_number);
  signature.add(kDefaultDtype, static_cast<int64_t>(get_default_dtype()));
  signature.add(kInference, static_cast<int64_t>(InferenceMode::is_enabled()));
  signature.add(kCpuAutocast, word_for(engine::thread_state().autocast.cpu));
  signature.add(kGpuAutocast, word_for(engine::thread_state().autocast.gpu));
  return signature;
}

}  // namespace astern::tracing
