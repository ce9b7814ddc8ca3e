#include "kernels/cuda/function.h"

#include <map>

#include "cache/lru.h"
#include "cache/programs.h"
#include "cache/store.h"
#include "core/check.h"
#include "core/cuda/low_memory.h"
#include "core/log.h"
#include "core/slow_work.h"
#include "core/stopwatch.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cuda/nvrtc.h"

namespace astern::kernels::cuda {
namespace {

constexpr int64_t kMostFunctions = 4096;

cache::Lru& functions() {
  static cache::Lru& instance = *new cache::Lru(kMostFunctions);
  return instance;
}

cache::Signature key_on(const Gpu& gpu, const Recipe& recipe) {
  static constexpr cache::Field kGpu{"GPU"};
  cache::Signature key = recipe.key;
  key.add(kGpu, gpu.device.index());
  return key;
}

// One source whose code is not in memory, and must be loaded or compiled.
struct CompileJob {
  const std::string* source;
  std::vector<size_t> users = {};  // The positions of the recipes that have this source.
  std::string cubin = {};
  double milliseconds = 0;
  std::shared_ptr<const Function> function = nullptr;
};

void report(std::string_view verb, const Recipe& recipe, const Gpu& gpu, double milliseconds) {
  if (!logging::enabled(logging::Channel::kKernels)) return;
  logging::info(logging::Channel::kKernels, fmt::format("{} {} for sm_{} in {:.1f} ms", verb, recipe.description(),
                                                        gpu.architecture, milliseconds));
}

// Null if the disk has no code that the driver takes.
std::shared_ptr<const Function> load(const Gpu& gpu, const std::string& key) {
  const std::optional<std::string> cubin = cache::disk().load(key);
  try {
    return cubin ? std::make_shared<const Function>(gpu, *cubin) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

// The disk's key is the source itself, so its entries outlast a change to the rest of the library.
void make_functions(const Gpu& gpu, ArrayRef<Recipe> recipes, std::map<std::string, CompileJob>& jobs) {
  const std::string identity = compiler_identity(gpu.architecture);
  std::vector<CompileJob*> to_compile;
  for (auto& [source, job] : jobs) {
    const Stopwatch watch;
    job.source = &source;
    job.function = load(gpu, identity + source);
    if (job.function == nullptr) {
      to_compile.push_back(&job);
      continue;
    }
    cache::count_loaded_kernel();
    report("loaded", recipes[job.users[0]], gpu, watch.milliseconds());
  }
  cpu::parallel_for_in_order(std::ssize(to_compile), cpu::usable_threads(), [&](int64_t i, int64_t /*share*/) {
    const Stopwatch watch;
    to_compile[i]->cubin = compile(*to_compile[i]->source, gpu.architecture);
    to_compile[i]->milliseconds = watch.milliseconds();
    SlowWork::check();
  });
  for (CompileJob* job : to_compile) {
    job->function = std::make_shared<const Function>(gpu, job->cubin);
    cache::disk().save(identity + *job->source, job->cubin);
    cache::count_compiled_kernel();
    report("compiled", recipes[job->users[0]], gpu, job->milliseconds);
  }
}

}  // namespace

Function::Function(const Gpu& gpu, const std::string& cubin) : gpu_(gpu) {
  const OnGpu on(gpu);
  // The driver may put off loading the code until the function is asked for.
  astern::cuda::retry_with_empty_cache([&] {
    ASTERN_CALL(driver(), cuModuleLoadData, &module_, cubin.data());
    const CUresult status = driver().cuModuleGetFunction(&handle_, module_, "run");
    if (status != CUDA_SUCCESS) unload();
    driver().check(status, "cuModuleGetFunction");
  });
}

Function::~Function() { unload(); }

void Function::unload() const {
  clean_up(gpu_, [&] {
    ASTERN_CALL(driver(), cuStreamSynchronize, kStream);  // A launch may still be waiting.
    ASTERN_CALL(driver(), cuModuleUnload, module_);
  });
}

std::vector<std::shared_ptr<const Function>> find_functions(const Gpu& gpu, ArrayRef<Recipe> recipes) {
  std::vector<std::shared_ptr<const Function>> found;
  std::map<std::string, CompileJob> jobs;
  for (const Recipe& recipe : recipes) {
    found.push_back(std::static_pointer_cast<const Function>(functions().find(key_on(gpu, recipe))));
    if (found.back() == nullptr) jobs[recipe.source()].users.push_back(found.size() - 1);
  }
  if (!jobs.empty()) make_functions(gpu, recipes, jobs);
  for (const auto& [source, job] : jobs) {
    for (const size_t user : job.users) {
      found[user] =
          std::static_pointer_cast<const Function>(functions().insert(key_on(gpu, recipes[user]), job.function));
    }
  }
  return found;
}

std::shared_ptr<const Function> find_function(const Gpu& gpu, const Recipe& recipe) {
  return find_functions(gpu, {&recipe, 1})[0];
}

}  // namespace astern::kernels::cuda
