#pragma once

#include <type_traits>
#include <utility>

namespace astern {

template <class Signature>
class FunctionRef;

/// A borrowed callable, for arguments. Unlike `std::function` it never allocates.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Fn>
    requires std::is_class_v<Fn> && std::is_invocable_r_v<Result, const Fn&, Args...>
  FunctionRef(const Fn& fn)
      : object_(&fn), call_([](const void* object, Args... args) -> Result {
          return (*static_cast<const Fn*>(object))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(object_, std::forward<Args>(args)...); }

 private:
  const void* object_;
  Result (*call_)(const void*, Args...);
};

}  // namespace astern
