#include "core/loaded_library.h"

#include <dlfcn.h>
#include <link.h>

std::shared_ptr<void> astern::keep_loaded(const void* address) {
  Dl_info info{};
  link_map* library = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) return nullptr;
  void* handle = library->l_name[0] != '\0' ? dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return handle != nullptr ? std::shared_ptr<void>(handle, dlclose) : nullptr;
}
