#include "core/type_name.h"

#include <cxxabi.h>

#include <cstdlib>
#include <mutex>
#include <typeindex>
#include <unordered_map>

#include "core/lock.h"

namespace astern {

const std::string& type_name(const std::type_info& type) {
  static Lock lock;
  static auto& names = *new std::unordered_map<std::type_index, std::string>;
  const std::lock_guard guard(lock);
  const auto [entry, is_new] = names.try_emplace(type, type.name());
  if (char* readable = is_new ? abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr) : nullptr) {
    entry->second = readable;
    std::free(readable);
  }
  return entry->second;
}

}  // namespace astern
