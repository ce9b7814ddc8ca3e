// Tensors and other values by key, on their way to or from a safetensors file. What a nested archive holds under `b`,
// its parent holds under `key.b`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "astern/engine/ivalue.h"

#pragma GCC visibility push(default)
namespace astern::serialize {

/// Gathers values in memory; nothing is written until `save_to`.
class OutputArchive {
 public:
  /// These replace what the key held. Tensors are not copied, so they are saved as they are at `save_to`. Buffers and
  /// parameters are stored alike.
  void write(const std::string& key, const IValue& ivalue);
  void write(const std::string& key, const Tensor& tensor, bool is_buffer = false);
  void write(const std::string& key, const OutputArchive& nested_archive);
  template <class... Args>
  void operator()(Args&&... args) {
    write(std::forward<Args>(args)...);
  }

  /// Replaces the file in one step: after a failure or a crash it is as it was.
  void save_to(const std::string& filename) const;
  /// Writes the same bytes at the stream's position, and flushes it. Throws if that fails.
  void save_to(std::ostream& stream) const;
  /// `write` takes the next bytes, and returns how many it took, which must be all.
  void save_to(const std::function<size_t(const void* data, size_t size)>& write) const;

 private:
  friend struct Access;

  std::map<std::string, std::optional<IValue>> entries_;
};

/// Holds a file's values in memory. It is empty until `load_from`, or until it is read from a parent.
class InputArchive {
 public:
  /// These read any safetensors file whole, or one that LibTorch or PyTorch saved, in place of what the archive held. A
  /// stream that can seek is left just after a safetensors file; any other is read to its end.
  void load_from(const std::string& filename, std::optional<Device> device = std::nullopt);
  void load_from(std::istream& stream, std::optional<Device> device = std::nullopt);
  void load_from(const char* data, size_t size, std::optional<Device> device = std::nullopt);
  void load_from(const std::function<size_t(uint64_t position, void* target, size_t size)>& read,
                 const std::function<size_t()>& size, std::optional<Device> device = std::nullopt);

  /// These return false, and change nothing, unless the key holds a value of that kind. A `tensor` that is defined
  /// takes the saved shape, dtype and elements, as seen through every handle, and keeps its `requires_grad`.
  bool try_read(const std::string& key, IValue& ivalue) const;
  bool try_read(const std::string& key, Tensor& tensor, bool is_buffer = false) const;
  bool try_read(const std::string& key, InputArchive& archive) const;

  /// As `try_read`, but they throw.
  void read(const std::string& key, IValue& ivalue) const;
  void read(const std::string& key, Tensor& tensor, bool is_buffer = false) const;
  void read(const std::string& key, InputArchive& archive) const;
  template <class... Args>
  void operator()(Args&&... args) const {
    read(std::forward<Args>(args)...);
  }

  /// Sorted. A nested archive counts as one.
  std::vector<std::string> keys() const;

 private:
  friend struct Access;

  std::map<std::string, std::optional<IValue>> entries_;
  // For errors: the file, and what comes before these keys in it.
  std::string origin_ = "an archive that was never loaded";
  std::string prefix_;
};

}  // namespace astern::serialize
#pragma GCC visibility pop
