#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace astern::engine {
struct TrackedCell;
}

#pragma GCC visibility push(default)
namespace astern::engine {

/// A number of the library's own, such as a module's mode, that frozen functions stay current with. One that has read
/// it runs again when it differs, and one that has set it does so on every call. Thread-safe. A copy is a number
/// of its own.
class Tracked {
 public:
  /// Names a value for the log.
  using Describe = const char* (*)(int64_t value);

  /// Gives the number a value until it is destroyed.
  class Scope {
   public:
    /// The scope may outlive `number`.
    [[nodiscard]] Scope(const Tracked& number, int64_t value);
    Scope(Scope&&) noexcept = default;
    Scope& operator=(Scope&&) = delete;
    ~Scope();

   private:
    std::shared_ptr<TrackedCell> cell_;
    int64_t before_;
  };

  /// `what` is a literal, for the log, and so is what `describe` gives if the values mean something to a user.
  explicit Tracked(const char* what, int64_t value = 0, Describe describe = nullptr);
  /// These take `other`'s present value, and do not follow it afterwards.
  Tracked(const Tracked& other);
  Tracked& operator=(const Tracked& other);
  ~Tracked() = default;

  /// In a frozen function, these are what make it depend on the number, or set it.
  int64_t get() const;
  void set(int64_t value);

  /// Whose number it is, for the log: such as a module's path. A copy has no owner.
  void set_owner(std::string name);

 private:
  std::shared_ptr<TrackedCell> cell_;
};

}  // namespace astern::engine
#pragma GCC visibility pop
