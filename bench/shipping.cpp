// Measures the `policy` step as it would be shipped, with a kernel pack and no generator. Fails if a figure is beyond
// its target.
#include <astern/astern.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/workloads/workloads.h"

namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

struct Figures {
  double first_ms = 0, steady_us = 0, library_mib = 0, libraries = 0;
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

int count_library(dl_phdr_info* library, size_t /*size*/, void* state) {
  const fs::path path = library->dlpi_name;
  for (const char* system : {"ld-linux", "libc.so", "libm.so", "libgcc_s.so", "libstdc++.so"}) {
    if (!path.has_parent_path() || path.filename().string().starts_with(system)) return 0;
  }
  Figures& figures = *static_cast<Figures*>(state);
  figures.library_mib += static_cast<double>(fs::file_size(path)) / (1 << 20);
  figures.libraries += 1;
  return 0;
}

// In a process of its own.
void train(Clock::time_point start_of_main) {
  const std::unique_ptr<workloads::Workload> workload = workloads::named("policy").make({});
  const auto step = astern::compile([&] { return workload->step(); }, {.strict = true});
  step();
  Figures figures{.first_ms = milliseconds_since(start_of_main)};
  std::vector<double> times(2000);
  for (double& time : times) {
    const Clock::time_point start = Clock::now();
    step();
    time = milliseconds_since(start);
  }
  std::ranges::sort(times);
  dl_iterate_phdr(count_library, &figures);
  std::printf("%f %f %f %f\n", figures.first_ms, times[times.size() / 10] * 1e3, figures.library_mib,
              figures.libraries);
}

Figures run_with(const std::string& variables) {
  const std::string command = astern::str("ASTERN_CACHE_DIR= ", variables, " /proc/", getpid(), "/exe train");
  FILE* output = popen(command.c_str(), "r");
  Figures f;
  const bool has_run = output != nullptr && std::fscanf(output, "%lf %lf %lf %lf", &f.first_ms, &f.steady_us,
                                                        &f.library_mib, &f.libraries) == 4;
  if (output == nullptr || pclose(output) != 0 || !has_run) throw std::runtime_error("a run has failed");
  return f;
}

// The median first step, and the best steady one.
Figures summarize(const char* title, std::vector<Figures> runs) {
  std::ranges::sort(runs, {}, &Figures::first_ms);
  Figures figures = runs[runs.size() / 2];
  figures.steady_us = std::ranges::min(runs, {}, &Figures::steady_us).steady_us;
  std::printf("%-16s%24.1f%18.1f%12.0f%8.1f\n", title, figures.first_ms, figures.steady_us, figures.libraries,
              figures.library_mib);
  return figures;
}

}  // namespace

int main(int argc, char** /*argv*/) try {
  if (const Clock::time_point start = Clock::now(); argc > 1) {
    train(start);
    return 0;
  }
  fs::current_path(fs::temp_directory_path());
  const std::string pack = astern::str("astern-bench-", getpid(), ".kernels");
  run_with("ASTERN_RECORD_PACK=" + pack);
  std::vector<Figures> generated, packed;
  for (int round = 0; round < 9; ++round) {
    generated.push_back(run_with(""));
    packed.push_back(run_with("ASTERN_PACK_ONLY=1 ASTERN_STRICT=1 ASTERN_PACK=" + pack));
  }
  std::printf("%-16s%24s%18s%12s%8s\n", "", "main to first step, ms", "steady step, us", "libraries", "MiB");
  const Figures usual = summarize("the generator", generated), shipped = summarize("a pack alone", packed);
  std::printf("%-16s%24d%18s%12s%8d\nthe pack has %ju KiB\n", "its targets", 20, "within a tenth", "", 15,
              fs::file_size(pack) >> 10);
  fs::remove(pack);
  return shipped.first_ms <= 20 && shipped.steady_us <= 1.1 * usual.steady_us && shipped.library_mib < 15 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "shipping: %s\n", error.what());
  return 1;
}
