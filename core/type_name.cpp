#include "core/type_name.h"

#include <cxxabi.h>

#include <cstdlib>
#include <mutex>
#include <unordered_map>

#include "core/fork.h"

namespace astern {

const std::string& type_name(const std::type_info& type) {
  static ProcessMutex mutex;
  // By the mangled name, since the `type_info` of a plug-in's type goes when that is closed.
  static auto& names = *new std::unordered_map<std::string, std::string>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = names.try_emplace(type.name(), type.name());
  if (char* readable = is_new ? abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr) : nullptr) {
    entry->second = readable;
    std::free(readable);
  }
  return entry->second;
}

}  // namespace astern
