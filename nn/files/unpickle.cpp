#include "nn/files/unpickle.h"

#include <algorithm>
#include <bit>
#include <map>

#include "core/check.h"
#include "core/limits.h"
#include "core/printable.h"
#include "core/scoped_value.h"
#include "dispatch/prim.h"
#include "engine/tensor_impl.h"
#include "nn/files/pickle_parser.h"
#include "nn/files/stored_type.h"
#include "nn/files/zip.h"

namespace astern::files {
namespace {

using enum PickleNode::Kind;

template <class T>
bool all_hold(const List<IValue>& items) {
  return std::ranges::all_of(items, [](const IValue& item) { return std::holds_alternative<T>(item.value()); });
}

template <class T>
IValue as_list_of(const List<IValue>& items) {
  if (!all_hold<T>(items)) fail("its pickle has a typed list with an item of another type");
  List<T> list;
  for (const IValue& item : items) list.push_back(item.to<T>());
  return list;
}

IValue narrowed(const List<IValue>& items) {
  if (items.empty()) return items;
  if (all_hold<Tensor>(items)) return as_list_of<Tensor>(items);
  if (all_hold<int64_t>(items)) return as_list_of<int64_t>(items);
  if (all_hold<double>(items)) return as_list_of<double>(items);
  return all_hold<bool>(items) ? as_list_of<bool>(items) : IValue(items);
}

class Unpickler {
 public:
  Unpickler(std::string_view bytes, const StorageFiles& files)
      : pickle_(parse_pickle(bytes)),
        files_(files),
        allowance_(kLeastPickleAllowance + kMostPickleExpansion * std::ssize(bytes)) {}

  IValue run() { return value_of(pickle_.root); }

 private:
  // A pickle can refer to one object many times, and each use is a copy here.
  const PickleNode& visit(int32_t position) {
    const PickleNode& node = pickle_.nodes[position];
    allowance_ -= 1 + std::ssize(node.items) + std::ssize(node.text) / static_cast<int64_t>(sizeof(IValue));
    if (allowance_ < 0) fail("its pickle repeats its objects so often that it expands beyond the limit");
    return node;
  }

  const PickleNode& expect(int32_t position, PickleNode::Kind kind, size_t least_items = 0) {
    if (position >= 0) {
      if (const PickleNode& node = visit(position); node.kind == kind && node.items.size() >= least_items) return node;
    }
    fail("its pickle describes a tensor or a container wrongly");
  }

  IValue value_of(int32_t position) {
    const ScopedValue deeper(depth_, depth_ + 1);
    if (depth_ > kMostPickleNesting)
      fail("its pickle holds itself, or is nested more than {} deep", kMostPickleNesting);
    const PickleNode& node = visit(position);
    switch (node.kind) {
      case kNone: return {};
      case kBool: return node.integer != 0;
      case kInteger: return node.integer;
      case kReal: return std::bit_cast<double>(node.integer);
      case kText: return node.text;
      case kList: return narrowed(items_of(node));
      case kTuple: return ivalue::Tuple::create(items_of(node));
      case kDict: return dictionary_of(node);
      case kCall: return result_of(node);
      case kGlobal: refuse(node.text);
      default: fail("its pickle holds a storage outside any tensor");
    }
  }

  List<IValue> items_of(const PickleNode& node) {
    List<IValue> items;
    for (const int32_t item : node.items) items.push_back(value_of(item));
    return items;
  }

  GenericDict dictionary_of(const PickleNode& node) {
    GenericDict dictionary;
    for (size_t i = 0; i < node.items.size(); i += 2)
      dictionary.append(value_of(node.items[i]), value_of(node.items[i + 1]));
    return dictionary;
  }

  [[noreturn]] static void refuse(std::string_view global) {
    std::string name(global);
    std::ranges::replace(name, '\n', '.');
    if (name.starts_with("torch.Complex")) fail("it holds a complex tensor. Save view_as_real() of that instead");
    fail(
        "its pickle needs {}, and only tensors and plain containers are built. In Python, save a state_dict() or "
        "tensors",
        printable(name));
  }

  IValue result_of(const PickleNode& call) {
    const std::string_view name = expect(call.function, kGlobal).text;
    const auto argument = [&](size_t i) { return expect(call.arguments, kTuple, i + 1).items[i]; };
    if (name.starts_with("__torch__")) return members_of(call, /*is_archive=*/name.ends_with("\nModule"));
    if (name == "collections\nOrderedDict" && expect(call.arguments, kTuple).items.empty()) return dictionary_of(call);
    if (name == "collections\nCounter") return dictionary_of(expect(argument(0), kDict));
    if (name == "torch._utils\n_rebuild_tensor_v2") return tensor_of(expect(call.arguments, kTuple, 5).items);
    if (name == "torch._utils\n_rebuild_parameter")
      return with_flag(value_of(argument(0)).toTensor().detach(), argument(1));
    if (name == "torch\nSize") return as_list_of<int64_t>(items_of(expect(argument(0), kTuple)));
    if (name == "torch\ndevice" && expect(call.arguments, kTuple).items.size() == 1)
      return Device(std::string(expect(argument(0), kText).text));
    if (name == "torch.jit._pickle\nrestore_type_tag") return value_of(argument(0));
    if (name == "torch.jit._pickle\nbuild_tensorlist") return as_list_of<Tensor>(items_of(expect(argument(0), kList)));
    if (name == "torch.jit._pickle\nbuild_intlist") return as_list_of<int64_t>(items_of(expect(argument(0), kList)));
    if (name == "torch.jit._pickle\nbuild_doublelist") return as_list_of<double>(items_of(expect(argument(0), kList)));
    if (name == "torch.jit._pickle\nbuild_boollist") return as_list_of<bool>(items_of(expect(argument(0), kList)));
    refuse(name);
  }

  // LibTorch's archives are objects of a class called Module. Any other is scripted, and has flags beside its state.
  GenericDict members_of(const PickleNode& call, bool is_archive) {
    GenericDict members;
    for (const auto& member : dictionary_of(expect(call.state, kDict))) {
      if (is_archive || member.value().isTensor() || member.value().isGenericDict())
        members.append(member.key(), member.value());
    }
    return members;
  }

  Tensor with_flag(const Tensor& tensor, int32_t requires_grad) {
    return tensor.requires_grad_(expect(requires_grad, kBool).integer != 0);
  }

  // The arguments are the storage, the offset, the sizes, the strides, `requires_grad`, hooks, and perhaps flags.
  Tensor tensor_of(const std::vector<int32_t>& arguments) {
    const auto numbers = [&](int32_t position) {
      const PickleNode& tuple = expect(position, kTuple);
      if (std::ssize(tuple.items) > kMostDimensions) fail("a tensor has more than {} dimensions", kMostDimensions);
      Dims list;
      for (const int32_t item : tuple.items) list.push_back(expect(item, kInteger).integer);
      return list;
    };
    if (arguments.size() > 6 && !visit(arguments[6]).items.empty())
      fail("a tensor is a negated view; call resolve_neg() before saving it");
    const Tensor storage = storage_of(expect(expect(arguments[0], kPersistent).items[0], kTuple, 5).items);
    Layout layout{numbers(arguments[2]), numbers(arguments[3]), expect(arguments[1], kInteger).integer};
    const bool is_empty = checked_numel(layout.sizes, "a tensor") == 0;
    bool fits = layout.sizes.size() == layout.strides.size() && layout.offset >= 0;
    int64_t room = fits ? storage.numel() - 1 - layout.offset : -1;
    for (size_t d = 0; fits && d < layout.sizes.size(); ++d) {
      if (layout.sizes[d] <= 1) layout.strides[d] = std::clamp<int64_t>(layout.strides[d], 0, storage.numel());
      fits = layout.sizes[d] <= 1 || is_empty ||
             (layout.strides[d] >= 0 && layout.strides[d] <= room / (layout.sizes[d] - 1));
      if (fits && !is_empty) room -= layout.strides[d] * (layout.sizes[d] - 1);
    }
    if (!fits || (!is_empty && room < 0))
      fail("a tensor of shape {} does not lie within its storage of {} elements", layout.sizes, storage.numel());
    return with_flag(engine::alias_of(storage, is_empty ? Layout::contiguous(layout.sizes) : std::move(layout)),
                     arguments[4]);
  }

  // The ID is "storage", the class, the key, the device and the number of elements.
  Tensor storage_of(const std::vector<int32_t>& id) {
    const std::string_view name = expect(id[1], kGlobal).text;
    const StoredType* type =
        name.starts_with("torch\n") ? find_pickled_type(name.substr(name.find('\n') + 1)) : nullptr;
    if (type == nullptr) refuse(name);
    const std::string key(expect(id[2], kText).text);
    const std::optional<int64_t> size = key.find('\0') == std::string::npos ? files_.size_of(key) : std::nullopt;
    if (!size) fail("the storage {} is missing", printable(key));
    const int64_t count = expect(id[4], kInteger).integer;
    if (*size % type->bytes != 0 || *size / type->bytes != count)
      fail("the storage {} has {} bytes, which is not {} elements", printable(key), *size, count);
    auto& [first_type, storage] = storages_[key];
    if (first_type != nullptr) {
      if (first_type != type) fail("the storage {} has two types", printable(key));
      return storage;
    }
    first_type = type;
    storage = empty({count}, type->dtype);
    void* elements = prim::write_data(engine::array_of(storage), "load");
    files_.read(key, elements, *size);
    if (type->convert != nullptr) type->convert(elements, count);
    return storage;
  }

  const Pickle pickle_;
  const StorageFiles& files_;
  std::map<std::string, std::pair<const StoredType*, Tensor>> storages_;
  int64_t allowance_;
  int64_t depth_ = 0;
};

}  // namespace

IValue unpickle(std::string_view pickle, const StorageFiles& storages) { return Unpickler(pickle, storages).run(); }

IValue unpickle_archive(std::string_view bytes) {
  const ZipReader zip(bytes);
  if (zip.size_of("byteorder") && zip.read("byteorder") != "little") fail("it was saved on a big-endian machine");
  const auto size_of = [&](const std::string& key) { return zip.size_of("data/" + key); };
  const auto read = [&](const std::string& key, void* target, int64_t size) { zip.read("data/" + key, target, size); };
  return unpickle(zip.read("data.pkl"), {size_of, read});
}

}  // namespace astern::files
