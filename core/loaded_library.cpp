#include "core/loaded_library.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>

#include "core/check.h"

namespace astern {

std::shared_ptr<void> keep_loaded(const void* address) {
  Dl_info info{};
  link_map* library = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) return nullptr;
  void* handle = library->l_name[0] != '\0' ? dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return handle != nullptr ? std::shared_ptr<void>(handle, dlclose) : nullptr;
}

std::string folder_of_library(const void* address) {
  const std::shared_ptr<void> library = keep_loaded(address);
  std::array<char, PATH_MAX> folder{};
  ASTERN_ASSERT(library && dlinfo(library.get(), RTLD_DI_ORIGIN, folder.data()) == 0);
  return folder.data();
}

}  // namespace astern
