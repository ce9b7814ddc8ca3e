#include "test/cuda/emulator/entry.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <string>
#include <string_view>

#include "test/cuda/emulator/controls.h"

namespace emulator {
namespace {

struct Failure {
  std::string function;
  int after_calls;
  int status;
};
auto& failures = *new std::list<Failure>;

std::string_view unversioned(std::string_view function) { return function.substr(0, function.find("_v")); }

}  // namespace

Counts counts;

std::recursive_mutex& driver_mutex() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

void misuse(const char* format, ...) {
  char line[1024];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  std::fprintf(stderr, "[cuda emulator] %s\n", line);
  std::abort();
}

void explain(const char* function, const char* reason) {
  std::fprintf(stderr, "[cuda emulator] %s fails: %s\n", function, reason);
}

int injected_status(const char* function) {
  const std::lock_guard lock(driver_mutex());
  int status = 0;
  failures.remove_if([&](Failure& failure) {
    if (failure.function != unversioned(function) || failure.after_calls-- > 0) return false;
    status = failure.status;
    return true;
  });
  return status;
}

void inject_failure(const char* function) {
  if (const int status = injected_status(function)) refuse(static_cast<CUresult>(status));
}

extern "C" void emulator_fail(const char* function, int after_calls, int status) {
  const std::lock_guard lock(driver_mutex());
  failures.push_back({std::string(unversioned(function)), after_calls, status});
}

extern "C" long long emulator_count(const char* what) {
  const std::lock_guard lock(driver_mutex());
  const std::string_view name = what;
  if (name == "kernel launches") return counts.kernel_launches;
  if (name == "graph launches") return counts.graph_launches;
  if (name == "graph instantiations") return counts.graph_instantiations;
  if (name == "allocations") return counts.allocations;
  if (name == "frees") return counts.frees;
  if (name == "synchronizations") return counts.synchronizations;
  misuse("emulator_count: there is no count of \"%s\"", what);
}

}  // namespace emulator
