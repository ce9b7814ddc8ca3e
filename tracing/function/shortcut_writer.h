#pragma once

#include "tracing/function/shortcut.h"
#include "tracing/settings.h"

namespace astern::tracing {

/// Watches one call of a frozen function on its thread, and makes a shortcut of it.
class ShortcutWriter {
 public:
  /// `arguments` must outlive the writer.
  explicit ShortcutWriter(const detail::Flattened& arguments) : arguments_(arguments) {}

  /// As a `DeferredCall::Observer`.
  void observe(const dispatch::TapeLog& log, const dispatch::Cut& cut,
               const std::shared_ptr<const CompiledTape>& compiled);

  /// Called once, after the last flush. Besides `returned`, the caller must have one more handle for each tensor of the
  /// result, and no others. The key is left to the caller.
  std::shared_ptr<Shortcut> finish(const detail::Returned& returned);

 private:
  /// An input of the program.
  struct Range {
    std::shared_ptr<Storage> storage;
    int64_t offset, bytes;
    bool is_written;
    bool is_private;  // Whether nothing but the tape held the storage.
  };
  /// A tensor that is one of the boundary's results.
  struct Described {
    Tensor tensor;
    int64_t handles;  // Those that it is expected to have.
  };

  std::string find_obstacle(const detail::Returned& returned) const;
  void add_premises();
  void add_inputs();
  void add_effects(const detail::Returned& returned);
  int32_t source_at(const Storage& storage, int64_t offset) const;
  int32_t describe(const Tensor& tensor, int64_t handles);
  bool has_kept_a_tensor() const;

  const detail::Flattened& arguments_;
  engine::CallWatch watch_;
  Modes modes_;
  std::shared_ptr<Shortcut> shortcut_ = std::make_shared<Shortcut>();
  std::vector<Range> ranges_;
  std::vector<std::weak_ptr<Storage>> outputs_;
  LiftedList sources_;
  std::vector<Described> described_;
};

}  // namespace astern::tracing
