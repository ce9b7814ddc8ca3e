// Whatever loads must save, and load again as the same.
#include <cstring>

#include "astern/astern.h"
#include "nn/files/entries.h"
#include "test/trust/fuzz/targets.h"

namespace astern::fuzz {
namespace {

std::string written(const files::Entries& entries) {
  std::string bytes;
  files::write_entries(entries, {[&](std::string_view part) { bytes += part; }});
  return bytes;
}

files::Entries read(std::string bytes) {
  files::Input input(std::move(bytes), "the input");
  return files::read_entries(input, kCPU);
}

// A mutation seldom gets the header's length right. So an input may leave that out, and end its header with a newline.
std::string framed(std::string_view bytes) {
  const uint64_t length = bytes.find('\n');
  if (!bytes.starts_with("{\"") || length == std::string_view::npos) return std::string(bytes);
  return std::string(reinterpret_cast<const char*>(&length), sizeof length)
      .append(bytes)
      .erase(sizeof length + length, 1);
}

// Checksums stop nearly every mutation before the values are parsed, so most seeds must have none.
std::string without_checksums(const std::string& bytes) {
  files::Input input(bytes, "the seed");
  const files::Header header = files::read_header(input);
  return files::encode(header) + bytes.substr(bytes.size() - input.remaining());
}

std::vector<std::string> seeds() {
  const std::string own = written({{"w", ones({2, 2}).requires_grad_()},
                                   {"list", std::vector{zeros({0}), ones({1}, kInt64)}},
                                   {"inner", std::nullopt},
                                   {"inner.rate", 0.5},
                                   {"inner.sizes", std::vector<int64_t>{1, 2}},
                                   {"on", true},
                                   {"text", "words"},
                                   {"where", Device(kCPU)}});
  const std::string plain = without_checksums(own);
  uint64_t length = 0;
  std::memcpy(&length, plain.data(), sizeof length);
  return {
      own, plain, plain.substr(sizeof length).insert(length, "\n"),
      R"({"h":{"dtype":"F16","shape":[2],"data_offsets":[0,4]},"b":{"dtype":"BOOL","shape":[],"data_offsets":[4,5]},)"
      R"("g":{"dtype":"BF16","shape":[1,1],"data_offsets":[5,7]}})"
      "\nabcd\1ef"};
}

bool run(std::string_view bytes) {
  std::string again;
  try {
    again = written(read(framed(bytes)));
  } catch (const Error&) {
    return false;
  }
  expect(written(read(again)) == again, "what was loaded does not survive a save");
  return true;
}

}  // namespace

const Target safetensors{seeds, run};

}  // namespace astern::fuzz
