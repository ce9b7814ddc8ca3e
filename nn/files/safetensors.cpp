#include "nn/files/safetensors.h"

#include <algorithm>
#include <utility>

#include "compiler/recorder.h"
#include "core/check.h"

namespace astern::files {

std::map<std::string, Tensor> read_tensors(const Header& header, Input& input) {
  std::map<std::string, Tensor> tensors;
  for (const Header::Item& item : header.items) {
    const Tensor tensor = empty(item.shape, item.type->dtype);
    input.read(tensor.data_ptr(), item.bytes());
    if (item.type->convert != nullptr) item.type->convert(tensor.data_ptr(), tensor.numel());
    tensors.emplace(item.name, tensor);
  }
  return tensors;
}

void write_contents(const Contents& contents, Output output) {
  compiler::refuse_if_recording("saves a file");
  Header header{.items = {}, .metadata = contents.metadata};
  for (const auto& [name, tensor] : contents.tensors) {
    if (!tensor.defined()) fail("save_file: the tensor {} is undefined", name);
    header.items.push_back({name, &stored_type_of(tensor.dtype()), tensor.sizes().vec()});
  }
  // With the widest elements first, all are aligned for readers that map the file.
  std::ranges::sort(header.items, {}, [](const Header::Item& item) { return std::pair(-item.type->bytes, item.name); });

  output(encode(header));
  for (const Header::Item& item : header.items) {
    const Tensor elements = contents.tensors.at(item.name).detach().cpu().contiguous();
    if (elements.numel() > 0) output({static_cast<const char*>(elements.data_ptr()), elements.nbytes()});
  }
}

}  // namespace astern::files

namespace astern::safetensors {

std::map<std::string, Tensor> load_file(const std::string& path) {
  files::Input input(path);
  return files::read_tensors(files::read_header(input), input);
}

Metadata load_metadata(const std::string& path) {
  files::Input input(path);
  return files::read_header(input).metadata;
}

void save_file(const NamedTensors& tensors, const std::string& path, const Metadata& metadata) {
  files::replace_file(path, [&](files::Output output) { files::write_contents({tensors, metadata}, output); });
}

}  // namespace astern::safetensors
