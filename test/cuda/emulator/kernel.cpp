#include "test/cuda/emulator/kernel.h"

#include <dlfcn.h>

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
  size_t bytes;
  uintptr_t unused[6];
};

auto& registered = *new std::vector<Span>;

}  // namespace

// A kernel's library calls these as it is loaded and unloaded.
extern "C" void __wrap___asan_register_globals(const Global* globals, size_t count) {
  for (size_t i = 0; i < count; ++i) registered.push_back({globals[i].start, globals[i].bytes});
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
  // The prelude makes __shared__ variables static, and they alone have no initial value.
  for (const Span& variable : registered) {
    if (variable.start >= layout->zeroed_start && variable.start < layout->end) shared.push_back(variable);
  }
}

Kernel::~Kernel() { dlclose(library); }

size_t Kernel::shared_bytes() const {
  size_t bytes = 0;
  for (const Span& variable : shared) bytes += variable.bytes;
  return bytes;
}

}  // namespace emulator
