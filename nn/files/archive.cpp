#include <ostream>
#include <ranges>

#include "core/check.h"
#include "engine/tensor_impl.h"
#include "nn/files/access.h"
#include "nn/files/mismatch.h"
#include "nn/files/torch_entries.h"
#include "nn/files/zip.h"

namespace astern::serialize {
namespace {

using files::Entries;

// The entries whose keys start with `key` and a dot, which sorts just before a slash.
auto under(const Entries& entries, const std::string& key) {
  return std::ranges::subrange(entries.lower_bound(key + '.'), entries.lower_bound(key + '/'));
}

bool is_archive(const Entries& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found != entries.end() && !found->second;
}

void put(Entries& entries, const std::string& key, std::optional<IValue> value) {
  if (is_archive(entries, key)) {
    const auto old = under(entries, key);
    entries.erase(old.begin(), old.end());
  }
  entries.insert_or_assign(key, std::move(value));
}

bool is_inside_archive(const Entries& entries, const std::string& key) {
  for (size_t dot = key.find('.'); dot != std::string::npos; dot = key.find('.', dot + 1)) {
    if (is_archive(entries, key.substr(0, dot))) return true;
  }
  return false;
}

[[noreturn]] void refuse_key(const InputArchive& archive, std::string_view kind, const std::string& key) {
  fail("cannot load {}: it has no {} called \"{}\". Its keys: {}", Access::name(archive), kind, key,
       files::list_some(archive.keys()));
}

}  // namespace

void OutputArchive::write(const std::string& key, const IValue& ivalue) { put(entries_, key, ivalue); }

void OutputArchive::write(const std::string& key, const Tensor& tensor, bool /*is_buffer*/) {
  write(key, IValue(tensor));
}

void OutputArchive::write(const std::string& key, const OutputArchive& nested_archive) {
  if (&nested_archive == this) fail("write: an archive cannot be nested in itself, as \"{}\"", key);
  put(entries_, key, std::nullopt);
  for (const auto& [inner, value] : nested_archive.entries_) entries_.insert_or_assign(key + '.' + inner, value);
}

void OutputArchive::save_to(const std::string& filename) const {
  files::replace_file(filename, [&](files::Output output) { files::write_entries(entries_, output); });
}

void OutputArchive::save_to(std::ostream& stream) const {
  const auto append = [&](std::string_view bytes) {
    stream.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  };
  files::write_entries(entries_, {append});
  if (!stream.flush()) fail("cannot save to the stream: it is not open, or writing to it failed");
}

void OutputArchive::save_to(const std::function<size_t(const void*, size_t)>& write) const {
  const auto append = [&](std::string_view bytes) {
    const size_t taken = write(bytes.data(), bytes.size());
    if (taken != bytes.size()) fail("cannot save: the function took {} of {} bytes", taken, bytes.size());
  };
  files::write_entries(entries_, {append});
}

std::string Access::name(const InputArchive& archive) {
  return archive.prefix_.empty() ? archive.origin_ : fmt::format("{}* of {}", archive.prefix_, archive.origin_);
}

InputArchive Access::nested(const InputArchive& archive, const std::string& key) {
  InputArchive inner;
  inner.origin_ = archive.origin_;
  inner.prefix_ = archive.prefix_ + key + '.';
  for (const auto& [whole, value] : under(archive.entries_, key)) {
    inner.entries_.emplace(whole.substr(key.size() + 1), value);
  }
  return inner;
}

void Access::load(InputArchive& archive, files::Input input, std::optional<Device> device) {
  // A safetensors header may be as long as the signature spells, but then its brace follows.
  const std::string start = input.peek(9);
  const bool is_zip = start.starts_with(files::kZipSignature) && !start.ends_with('{');
  archive.entries_ = (is_zip ? files::read_torch_entries : files::read_entries)(input, device.value_or(kCPU));
  archive.origin_ = input.name();
  archive.prefix_.clear();
}

void InputArchive::load_from(const std::string& filename, std::optional<Device> device) {
  Access::load(*this, files::Input(filename), device);
}

void InputArchive::load_from(std::istream& stream, std::optional<Device> device) {
  Access::load(*this, files::Input(stream), device);
}

void InputArchive::load_from(const char* data, size_t size, std::optional<Device> device) {
  if (data == nullptr && size > 0) fail("cannot load the buffer: it is null");
  Access::load(*this, files::Input(std::string(data, data + size), "the buffer"), device);
}

void InputArchive::load_from(const std::function<size_t(uint64_t, void*, size_t)>& read,
                             const std::function<size_t()>& size, std::optional<Device> device) {
  std::string bytes(size(), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const size_t count = read(done, bytes.data() + done, bytes.size() - done);
    if (count == 0) bytes.resize(done);
    done += count;
  }
  Access::load(*this, files::Input(std::move(bytes), "the function's data"), device);
}

bool InputArchive::try_read(const std::string& key, IValue& ivalue) const {
  const auto found = entries_.find(key);
  if (found == entries_.end() || !found->second) return false;
  ivalue = *found->second;
  return true;
}

bool InputArchive::try_read(const std::string& key, Tensor& tensor, bool /*is_buffer*/) const {
  IValue value;
  if (!try_read(key, value) || !value.isTensor()) return false;
  if (tensor.defined() && value.toTensor().defined()) {
    tensor.set_data(value.toTensor());
    ++*engine::impl_of(tensor).version;
  } else {
    tensor = value.toTensor();
  }
  return true;
}

bool InputArchive::try_read(const std::string& key, InputArchive& archive) const {
  // Other programs mark no archives, but join their names with dots too.
  if (!is_archive(entries_, key) && under(entries_, key).empty()) return false;
  archive = Access::nested(*this, key);
  return true;
}

void InputArchive::read(const std::string& key, IValue& ivalue) const {
  if (!try_read(key, ivalue)) refuse_key(*this, "value", key);
}

void InputArchive::read(const std::string& key, Tensor& tensor, bool is_buffer) const {
  if (!try_read(key, tensor, is_buffer)) refuse_key(*this, "tensor", key);
}

void InputArchive::read(const std::string& key, InputArchive& archive) const {
  if (!try_read(key, archive)) refuse_key(*this, "archive", key);
}

std::vector<std::string> InputArchive::keys() const {
  std::vector<std::string> found;
  for (const auto& [key, value] : entries_) {
    if (!is_inside_archive(entries_, key)) found.push_back(key);
  }
  return found;
}

}  // namespace astern::serialize
