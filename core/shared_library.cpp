#include "core/shared_library.h"

#include <dlfcn.h>

#include "core/check.h"

namespace astern {

SharedLibrary::SharedLibrary(const char* title, std::initializer_list<std::string> files, const char* advice)
    : file_(*files.begin()) {
  std::string cause;
  for (const std::string& file : files) {
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (const char* error = dlerror(); cause.empty()) cause = error;
  }
  fail("{} is missing ({}){}", title, cause, advice);
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail("{} is of the wrong version: it has no {}", file_, symbol);
  return address;
}

}  // namespace astern
