#pragma once

#include <memory>

#pragma GCC visibility push(default)
namespace astern::engine {

/// While one exists, this thread's ops run at once, even in a compiled function. It is for the library's own work on
/// memory that it hands to other libraries, each op of which would otherwise cut the function's program.
class Undeferred {
 public:
  /// It must be destroyed on the thread that made it.
  [[nodiscard]] Undeferred();
  Undeferred(const Undeferred&) = delete;
  Undeferred& operator=(const Undeferred&) = delete;
  ~Undeferred();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace astern::engine
#pragma GCC visibility pop
