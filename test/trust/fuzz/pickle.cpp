// Whatever unpickles must pickle, and load again. The zip archive around a pickle is libzip's to parse.
#include <algorithm>

#include "astern/astern.h"
#include "nn/files/unpickle.h"
#include "nn/files/zip.h"
#include "test/trust/fuzz/targets.h"

namespace astern::fuzz {
namespace {

constexpr int64_t kStorageBytes = 16;

std::vector<std::string> seeds() {
  using namespace std::string_literals;
  Dict<std::string, IValue> state;
  state.insert("w", ones({2, 2}).requires_grad_());
  state.insert("rest", std::tuple(0.5, std::vector{ones({2}, kInt64)}, Device(kCPU), true));
  const std::vector<char> archive = pickle_save(state);
  return {files::ZipReader({archive.data(), archive.size()}).read("data.pkl"),
          "\x80\2c__torch__\nModule\n)\x81}(\x8c\1aq\0ctorch.jit._pickle\nbuild_intlist\n](K\1M\2\3e\x85Rh\0h\0ub."s};
}

// Expanded tensors would be copied whole.
bool is_small(const IValue& value) {
  if (value.isTensor()) return value.toTensor().numel() <= kStorageBytes;
  if (value.isTuple()) return std::ranges::all_of(value.toTupleRef().elements(), is_small);
  if (value.isList()) return std::ranges::all_of(value.toList(), is_small);
  return !value.isGenericDict() || std::ranges::all_of(value.toGenericDict(), [](const auto& entry) {
    return is_small(entry.key()) && is_small(entry.value());
  });
}

bool run(std::string_view bytes) {
  const auto size_of = [](const std::string& key) {
    return key.size() == 1 ? std::optional(kStorageBytes) : std::nullopt;
  };
  const auto read = [](const std::string& /*key*/, void* target, int64_t size) {
    std::fill_n(static_cast<char*>(target), size, 1);
  };
  IValue value;
  try {
    value = files::unpickle(bytes, {size_of, read});
  } catch (const Error&) {
    return false;
  }
  if (is_small(value))
    expect(pickle_load(pickle_save(value)).tagKind() == value.tagKind() || value.isList(),
           "what was loaded does not survive a save");
  return true;
}

}  // namespace

const Target pickle{seeds, run};

}  // namespace astern::fuzz
