#include "engine/user_type.h"

#include <map>

#include "astern/engine/hook.h"
#include "core/fork.h"
#include "core/type_name.h"

namespace astern {

uint64_t detail::load_number(std::atomic<uint64_t>& load) {
  static std::atomic<uint64_t> loads = 0;
  if (uint64_t unset = 0; load == unset) load.compare_exchange_strong(unset, ++loads);
  return load;
}

engine::UserType& engine::user_type(const std::type_info& type, uint64_t load) {
  static ProcessMutex mutex;
  static auto& types = *new std::map<std::pair<uint64_t, const std::type_info*>, UserType*>;
  const std::pair key(load, &type);
  {
    const std::lock_guard lock(mutex);
    if (const auto known = types.find(key); known != types.end()) return *known->second;
  }
  const std::string& name = type_name(type);  // Called unlocked, since it takes a mutex of its own.
  const std::lock_guard lock(mutex);
  UserType*& record = types[key];
  if (record == nullptr) record = new UserType{name};
  return *record;
}

}  // namespace astern
