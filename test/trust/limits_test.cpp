#include "core/limits.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include "core/checked.h"
#include "test/support/autograd.h"
#include "test/support/folder.h"
#include "test/trust/child.h"

namespace astern::test {
namespace {

// Whether `action` throws an `Error` that holds `part`, with only that much more memory to be had.
bool is_refused(const std::function<void()>& action, std::string_view part, [[maybe_unused]] int64_t mebibytes = 256) {
  return 1 == in_child([&] {
#ifndef __SANITIZE_ADDRESS__  // It reserves terabytes.
           int64_t pages = 0;
           std::ifstream("/proc/self/statm") >> pages;
           const rlimit cap{static_cast<rlim_t>(pages * getpagesize() + (mebibytes << 20)), RLIM_INFINITY};
           setrlimit(RLIMIT_AS, &cap);
#endif
           const std::string message = error_of(action);
           if (message.find(part) == std::string::npos) throw std::logic_error(message);
           return 1;
         });
}

TEST_CASE("the manual states each limit as the code has it") {
  const std::string page = bytes_of("docs/limits.md");
  const auto power = [](int64_t limit) {
    return fmt::format("2^{}", std::bit_width(static_cast<uint64_t>(limit)) - 1);
  };
  const auto grouped = [](int64_t limit) {
    std::string digits = std::to_string(limit);
    for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
    return digits;
  };
  const std::pair<const char*, std::string> rows[] = {
      {"Dimensions of a tensor", grouped(kMostDimensions)},
      {"Elements of a tensor", power(kMostElements)},
      {"Bytes of a tensor", power(kMostBytes)},
      {"Elements that one reduction, product or sort reads", power(kMostRead)},
      {"A spatial size, stride or padding", grouped(kMostSpatialSize)},
      {"Views from one op", power(kMostPieces)},
      {"`num_layers` of an RNN or a transformer", grouped(kMostLayers)},
      {"Bytes of a file's header", grouped(kMostHeaderBytes)},
      {"Nesting in a file's header", grouped(kMostHeaderNesting)},
      {"Nesting of modules", grouped(kMostModuleNesting)},
      {"Nesting of backward passes", grouped(kMostPassNesting)},
      {"Threads, or a loader's workers", grouped(kMostThreads)},
  };
  for (const auto& [what, limit] : rows) CHECK_CONTAINS(page, fmt::format("| {} | {} |", what, limit));
}

TEST_CASE("a tensor past the limits is refused, and one at them works") {
  const std::vector<int64_t> most(kMostDimensions, 1), more(kMostDimensions + 1, 1);
  CHECK((ones(most) * 2).sum().item<float>() == 2);
  CHECK(is_refused([&] { ones(more); }, "64"));
  CHECK(is_refused([&] { ones(most).unsqueeze(0); }, "64"));
  CHECK(ones({1}).expand({kMostElements / 2}).numel() == kMostElements / 2);
  CHECK(is_refused([] { ones({1, 1}).expand({kMostElements, 2}); }, "expand"));
  CHECK(is_refused([] { zeros({kMostBytes + 1}, kUInt8); }, "too many for a tensor"));
  CHECK(is_refused([] { zeros({kMostBytes / 2}, kUInt8); }, "out of memory"));
  CHECK(is_refused([] { ones({1}).expand({kMostPieces + 1}).unbind(); }, "too many"));
  CHECK(is_refused([] { ones({1}).expand({kMostRead + 1}).sum(); }, "too many"));
#ifndef __SANITIZE_ADDRESS__  // Its `new` aborts rather than throw.
  CHECK(is_refused([] { ones({1}).expand({int64_t{1} << 32}).topk(1 << 27); }, "out of memory"));
#endif
  CHECK(is_refused([] { set_num_threads(kMostThreads + 1); }, "4096"));
}

TEST_CASE("modules nest up to the limit, from either end") {
  auto top = std::make_shared<nn::Module>();
  std::shared_ptr<nn::Module> bottom = top;
  for (int64_t depth = 0; depth < kMostModuleNesting; ++depth)
    bottom = bottom->register_module("m", std::make_shared<nn::Module>());
  bottom->register_parameter("p", ones({1}));
  CHECK(top->parameters().size() == 1);
  CHECK_ERROR(bottom->register_module("m", std::make_shared<nn::Module>()), "more than 1000 deep");
  CHECK_ERROR(nn::Module().register_module("m", top), "more than 1000 deep");
}

TEST_CASE("a hook that calls backward without end is stopped") {
  const auto recurse = [] {
    const Tensor x = leaf({1});
    x.register_hook([&](In) { x.backward(x.detach()); });
    x.backward(x.detach());
  };
  ones({1}).clone();
  CHECK(is_refused(recurse, "more than 20000 passes are nested", 2048));
}

TEST_CASE_METHOD(Folder, "a file that claims much is refused before that is allocated") {
  const auto refuses = [&](uint64_t length, const std::string& header, std::string_view part) {
    std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(&length), sizeof length) << header;
    return is_refused([&] { safetensors::load_file(path); }, part, 64);
  };
  const auto refuses_whole = [&](const std::string& header, std::string_view part) {
    return refuses(header.size(), header, part);
  };
  CHECK(refuses(kMostHeaderBytes + 1, "{}", "its header claims 100000001 bytes"));
  CHECK(refuses(kMostHeaderBytes, "{}", "cut off inside its header"));
  CHECK(refuses_whole(R"({"a":{"dtype":"U8","shape":[99999999999],"data_offsets":[0,99999999999]}})", "it is cut off"));
  CHECK(refuses_whole(R"({"a":)" + std::string(1 << 22, '['), "nested more than 16 deep"));
  std::string ones = "1";
  while (ones.size() < 1 << 23) ones += "," + ones;
  CHECK(refuses_whole(R"({"a":{"shape":[)" + ones + "]}}", "more than 64 dimensions"));

  std::ofstream(root + "/t10k-labels-idx1-ubyte") << std::string_view("\0\0\x08\x01\0\0\0\x01\0", 9);
  std::ofstream(root + "/t10k-images-idx3-ubyte")
      << std::string_view("\0\0\x08\x03\xff\xff\xff\xff\0\0\0\x1c\0\0\0\x1c", 16);
  CHECK(is_refused([&] { data::datasets::MNIST(root, data::datasets::MNIST::Mode::kTest); }, "cut off", 64));
}

TEST_CASE_METHOD(Folder, "brackets and commas in names do not count as nesting") {
  const std::string name = std::string(100, '[') + "\\\"" + std::string(100, ',') + "\\";
  const Tensor deep = ones(std::vector<int64_t>(kMostDimensions, 1));
  safetensors::save_file(std::map<std::string, Tensor>{{name, deep}, {"z", deep}}, path, {{name, name}});
  CHECK(safetensors::load_file(path).at(name).dim() == kMostDimensions);
}

}  // namespace
}  // namespace astern::test
