#include "test/cuda/emulator/kernel.h"

#include <dlfcn.h>

#include <algorithm>

#include "test/cuda/emulator/stand_in.h"
#include "test/cuda/emulator/temporary_file.h"

namespace emulator {
namespace {

// Defined by the prelude.
struct Layout {
  const char* name;
  uintptr_t start, zeroed_start, end;
};

// How GCC's address sanitizer describes a static variable.
struct Global {
  uintptr_t start;
  size_t bytes, bytes_with_red_zone;
  uintptr_t unused[5];
};

auto& registered = *new std::vector<Global>;

// The prelude makes __shared__ variables static, and they alone have no initial value.
std::vector<Span> shared_variables(const Layout& layout) {
  // GCC does not describe a variable that is aligned to more than this, so a gap of this size is not mere padding.
  constexpr uintptr_t kLargestAlignment = 64;
  std::sort(registered.begin(), registered.end(), [](const Global& a, const Global& b) { return a.start < b.start; });
  std::vector<Span> variables;
  uintptr_t covered = layout.zeroed_start;
  const auto cover_up_to = [&](uintptr_t next) {
    const uintptr_t start = (covered + 2 * kLargestAlignment - 1) & -(2 * kLargestAlignment);
    if (next > start && next - covered >= kLargestAlignment) variables.push_back({start, next - start});
  };
  for (const Global& variable : registered) {
    if (variable.start < layout.zeroed_start) continue;
    cover_up_to(variable.start);
    variables.push_back({variable.start, variable.bytes});
    covered = variable.start + variable.bytes_with_red_zone;
  }
  cover_up_to(layout.end);
  return variables;
}

}  // namespace

// A kernel's library calls these as it is loaded and unloaded.
extern "C" void __wrap___asan_register_globals(const Global* globals, size_t count) {
  registered.assign(globals, globals + count);
}
extern "C" void __wrap___asan_unregister_globals(const Global* /*globals*/, size_t /*count*/) {}

Kernel::Kernel(const ImageHeader& header, std::string_view object) : header(header) {
  registered.clear();
  library = dlopen(TemporaryFile(object).path().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) misuse("cuModuleLoadData: %s", dlerror());
  entry = reinterpret_cast<decltype(entry)>(dlsym(library, header.kernel));
  const auto* layout = static_cast<const Layout*>(dlsym(library, "emulator_layout"));
  if (!entry || !layout) misuse("cuModuleLoadData: the image has no kernel \"%s\"", header.kernel);
  name = layout->name;
  constants = {layout->start, layout->zeroed_start - layout->start};
  shared = shared_variables(*layout);
}

Kernel::~Kernel() { dlclose(library); }

size_t Kernel::shared_bytes() const {
  size_t bytes = 0;
  for (const Span& variable : shared) bytes += variable.bytes;
  return bytes;
}

}  // namespace emulator
