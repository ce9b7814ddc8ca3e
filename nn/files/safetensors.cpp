#include "nn/files/safetensors.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "core/printable.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "engine/access.h"
#include "nn/files/checksum.h"
#include "nn/files/shards.h"

namespace astern::files {
namespace {

// Elements are handled in pieces that stay in the processor's cache between their checksum and their transfer.
constexpr size_t kPieceBytes = size_t{256} << 10;

// Reads the item's stored elements into `data`, and returns their checksum.
std::string read_elements(const Header::Item& item, Input& input, char* data) {
  Checksum checksum;
  const auto size = static_cast<size_t>(item.bytes());
  for (size_t done = 0; done < size; done += kPieceBytes) {
    const std::string_view piece(data + done, std::min(kPieceBytes, size - done));
    input.read(data + done, std::ssize(piece));
    checksum.add(piece);
  }
  return checksum.text();
}

// Gives `sink` the elements of each item in turn, and notes their checksums in the header.
void write_elements(const Contents& contents, Header& header, Sink sink) {
  for (Header::Item& item : header.items) {
    const Tensor elements = contents.tensors.at(item.name).detach().cpu().contiguous();
    const std::string_view bytes(static_cast<const char*>(prim::read_data(engine::array_of(elements), "save")),
                                 elements.nbytes());
    Checksum checksum;
    for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
      const std::string_view piece = bytes.substr(done, kPieceBytes);
      checksum.add(piece);
      sink(piece);
    }
    item.checksum = checksum.text();
  }
}

}  // namespace

std::map<std::string, Tensor> read_tensors(const Header& header, Input& input) {
  std::map<std::string, Tensor> tensors;
  for (const Header::Item& item : header.items) {
    const Tensor tensor = empty(item.shape, item.type->dtype);
    void* elements = prim::write_data(engine::array_of(tensor), "load");
    const std::string checksum = read_elements(item, input, static_cast<char*>(elements));
    if (!item.checksum.empty() && checksum != item.checksum) {
      input.refuse(describe_damage("the tensor " + printable(item.name)));
    }
    if (item.type->convert != nullptr) item.type->convert(elements, tensor.numel());
    tensors.emplace(item.name, tensor);
  }
  return tensors;
}

void write_contents(const Contents& contents, Output output) {
  dispatch::forbid_repeating("saves a file");
  Header header{.items = {}, .metadata = contents.metadata};
  for (const auto& [name, tensor] : contents.tensors) {
    if (!tensor.defined()) fail("save_file: the tensor {} is undefined", name);
    header.items.push_back(
        {name, &stored_type_of(engine::array_of(tensor, "save").dtype()), tensor.sizes().vec(), Checksum().text()});
  }
  // With the widest elements first, all are aligned for readers that map the file.
  std::ranges::sort(header.items, {}, [](const Header::Item& item) { return std::pair(-item.type->bytes, item.name); });

  // The checksums come before the elements. Their length is fixed, so a file's header is written again once they are
  // known. Only an output that cannot go back needs a pass of its own to find them.
  if (!output.overwrite_start) write_elements(contents, header, [](std::string_view /*bytes*/) {});
  output.append(encode(with_checksums(header)));
  write_elements(contents, header, output.append);
  if (output.overwrite_start) (*output.overwrite_start)(encode(with_checksums(header)));
}

}  // namespace astern::files

namespace astern::safetensors {

std::map<std::string, Tensor> load_file(const std::string& path) {
  if (path.ends_with(".json")) return files::read_shards(path);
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
