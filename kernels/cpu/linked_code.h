#pragma once

#include <atomic>
#include <optional>
#include <string_view>

#include "kernels/cpu/image.h"
#include "kernels/cpu/interpreter.h"

namespace astern::kernels::cpu {

/// A generated function that can be called: machine code, or else its listing.
class LinkedCode {
 public:
  explicit LinkedCode(std::string_view object) : image_(object) { ++count_; }
  explicit LinkedCode(ir::Listing listing) : interpreter_(std::move(listing)) { ++count_; }
  ~LinkedCode() { --count_; }

  /// How many objects of this class exist.
  static int64_t count() { return count_; }

  /// Returns false if the function left through `ir::fail_if`.
  bool operator()(void* arguments) const { return image_ ? image_->entry()(arguments) : (*interpreter_)(arguments); }

 private:
  static inline constinit std::atomic<int64_t> count_ = 0;

  std::optional<Image> image_;
  std::optional<Interpreter> interpreter_;
};

}  // namespace astern::kernels::cpu
