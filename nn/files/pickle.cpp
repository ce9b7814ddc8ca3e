#include "astern/nn/files/pickle.h"

#include <bit>

#include "core/check.h"
#include "core/limits.h"
#include "core/scoped_value.h"
#include "dispatch/prim.h"
#include "dispatch/recorder.h"
#include "engine/access.h"
#include "nn/files/header.h"
#include "nn/files/unpickle.h"
#include "nn/files/zip.h"

namespace astern {
namespace {

// Writes protocol 2. nn/files/pickle_parser.cpp names the opcodes.
class Pickler {
 public:
  explicit Pickler(const IValue& value) {
    write(value);
    bytes_ += '.';
  }

  std::vector<char> archive() const {
    std::vector<std::pair<std::string, std::string_view>> files{
        {"data.pkl", bytes_}, {"byteorder", "little"}, {"version", "3\n"}};
    for (size_t key = 0; const Tensor& storage : storages_) {
      const void* elements = prim::read_data(engine::array_of(storage), "pickle_save");
      files.emplace_back(fmt::format("data/{}", key++),
                         std::string_view(static_cast<const char*>(elements), storage.nbytes()));
    }
    return files::make_zip(files);
  }

 private:
  template <class Number>
  void write_raw(char opcode, Number number) {
    (bytes_ += opcode).append(reinterpret_cast<const char*>(&number), sizeof number);
  }

  void write(const IValue& value) {
    const ScopedValue deeper(depth_, depth_ + 1);
    if (depth_ > kMostPickleNesting) fail("pickle_save: the value is nested more than {} deep", kMostPickleNesting);
    std::visit([&](const auto& held) { write(held); }, value.value());
  }

  void write(std::monostate) { bytes_ += 'N'; }
  void write(bool flag) { bytes_ += flag ? '\x88' : '\x89'; }
  void write(double real) { write_raw('G', __builtin_bswap64(std::bit_cast<uint64_t>(real))); }

  void write(int64_t integer) {
    bytes_ += '\x8a';
    write_raw(sizeof integer, integer);
  }

  void write(const std::string& text) {
    if (std::ssize(text) > kMostPickleBytes) fail("pickle_save: a string has more than {} bytes", kMostPickleBytes);
    write_raw('X', static_cast<uint32_t>(text.size()));
    bytes_ += text;
  }

  void write(Device device) {
    bytes_ += "ctorch\ndevice\n";
    write(device.str());
    bytes_ += "\x85R";
  }

  template <class Items>
  void write_between(std::string_view before, const Items& items, char after) {
    bytes_ += before;
    for (const typename Items::value_type& item : items) write(item);
    bytes_ += after;
  }

  template <class T>
  void write(const List<T>& list) {
    write_between("](", list, 'e');
  }
  void write(const std::shared_ptr<const ivalue::Tuple>& tuple) { write_between("(", tuple->elements(), 't'); }

  void write(const std::shared_ptr<const GenericDict>& dictionary) {
    bytes_ += "}(";
    for (const auto& entry : *dictionary) {
      write(entry.key());
      write(entry.value());
    }
    bytes_ += 'u';
  }

  void write(const Tensor& tensor) {
    const Dtype dtype = engine::array_of(tensor, "pickle_save").dtype();
    const Tensor& dense = storages_.emplace_back(tensor.detach().cpu().contiguous());
    bytes_ += "ctorch._utils\n_rebuild_tensor_v2\n((";
    write(std::string("storage"));
    bytes_ += fmt::format("ctorch\n{}\n", files::stored_type_of(dtype).storage_class);
    write(std::to_string(storages_.size() - 1));
    write(std::string("cpu"));
    write(dense.numel());
    bytes_ += "tQ";
    write(int64_t{0});
    write_between("(", dense.sizes(), 't');
    write_between("(", Layout::contiguous(dense.sizes()).strides, 't');
    write(tensor.requires_grad());
    bytes_ += "ccollections\nOrderedDict\n)RtR";
  }

  std::string bytes_ = "\x80\2";
  std::vector<Tensor> storages_;
  int64_t depth_ = 0;
};

}  // namespace

std::vector<char> pickle_save(const IValue& value) {
  dispatch::forbid_repeating("saves a file");
  return Pickler(value).archive();
}

IValue pickle_load(const std::vector<char>& data) {
  dispatch::forbid_repeating("loads a file");
  const std::string_view bytes(data.data(), data.size());
  try {
    if (!bytes.starts_with(files::kZipSignature))
      fail("{}", files::describe_other_format(bytes, "a file from torch.save"));
    return files::unpickle_archive(bytes);
  } catch (const Error& error) {
    fail("pickle_load: cannot load the data: {}", error.what());
  }
}

}  // namespace astern
