#include "nn/files/torch_entries.h"

#include "core/check.h"
#include "core/limits.h"
#include "nn/files/unpickle.h"

namespace astern::files {
namespace {

class Flattener {
 public:
  explicit Flattener(Device device) : device_(device) {}

  // A dictionary becomes a nested archive.
  void add_all(const GenericDict& dictionary, const std::string& prefix) {
    for (const auto& entry : dictionary) {
      const std::string key =
          prefix + (entry.key().isInt() ? std::to_string(entry.key().toInt()) : entry.key().toStringRef());
      if ((key_bytes_ += std::ssize(key)) > kMostHeaderBytes)
        fail("its keys have more than {} bytes", kMostHeaderBytes);
      if (entry.value().isGenericDict()) {
        entries.insert_or_assign(key, std::nullopt);
        add_all(entry.value().toGenericDict(), key + '.');
      } else {
        entries.insert_or_assign(key, moved(entry.value()));
      }
    }
  }

  IValue moved(const IValue& value) const {
    const auto move = [&](const Tensor& tensor) {
      return tensor.detach().to(device_).requires_grad_(tensor.requires_grad());
    };
    if (value.isTensor()) return move(value.toTensor());
    if (!value.isTensorList()) return value;
    List<Tensor> list;
    for (const Tensor& tensor : value.toTensorList()) list.push_back(move(tensor));
    return list;
  }

  Entries entries;

 private:
  Device device_;
  int64_t key_bytes_ = 0;
};

}  // namespace

Entries read_torch_entries(Input& input, Device device) {
  std::string bytes(input.remaining(), '\0');
  input.read(bytes.data(), std::ssize(bytes));
  Flattener flat(device);
  try {
    const IValue root = unpickle_archive(bytes);
    if (root.isGenericDict()) {
      flat.add_all(root.toGenericDict(), "");
    } else {
      for (const IValue& item : root.isList() ? root.toList() : List<IValue>{root})
        flat.entries.emplace(std::to_string(flat.entries.size()), flat.moved(item));
    }
  } catch (const Error& error) {
    input.refuse(error.what());
  }
  return std::move(flat.entries);
}

}  // namespace astern::files
