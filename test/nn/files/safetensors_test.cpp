#include <dlpack/dlpack.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <limits>
#include <thread>

#include "test/nn/files/folder.h"

namespace astern::test {
namespace {

using safetensors::load_file;
using safetensors::save_file;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string file_with(const std::string& header, size_t data_bytes) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + std::string(data_bytes, '\2');
}

std::string item(const std::string& name, const std::string& dtype, const std::string& shape,
                 const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

size_t count_files(const std::string& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST_CASE("A file that Python wrote loads, in its own dtypes") {
  const std::map<std::string, Tensor> expected = {
      {"bfloat16", tensor({1.5, -0.0, 0x1.fep127, 0x1p-133, -kInfinity}, kBFloat16)},
      {"bool", tensor({true, false})},
      {"empty", empty({0, 3})},
      {"float16", tensor({1.5, -0.0, 65504.0, 0x1p-24, -0x1.ff8p-15, 0x1p-14, kInfinity}, kHalf)},
      {"float32", tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}})},
      {"float64", scalar_tensor(0.1, kFloat64)},
      {"int16", tensor({-32768, 32767}, kInt16)},
      {"int32", tensor({-7}, kInt32)},
      {"int64", tensor({int64_t{1} << 60})},
      {"int8", tensor({-128, 127, -1}, kInt8)},
      {"uint16", tensor({65535, 1}, kInt32)},
      {"uint32", tensor({int64_t{4294967295}, int64_t{1}})},
      {"uint8", tensor({255}, kUInt8)},
  };
  const auto loaded = load_file(fixture("python"));
  for (const auto& [name, value] : expected) {
    CAPTURE(name);
    CHECK(identical(loaded.at(name), value));
  }
  CHECK(std::isnan(loaded.at("float16_nan").item<float>()));
  CHECK(loaded.size() == expected.size() + 1);
  CHECK(safetensors::load_metadata(fixture("python")) == safetensors::Metadata{{"note", "é"}});
}

TEST_CASE_METHOD(Folder, "Narrow weights load into a float32 module, and the reverse") {
  nn::Linear narrow(3, 2), wide(3, 2);
  narrow->to(kBFloat16);
  save(narrow, path);
  load(wide, path);
  CHECK(identical(wide->weight.detach(), narrow->weight.detach().to(kFloat32)));
  save(nn::Linear(3, 2), path);
  load(wide, path);
  load(narrow, path);
  CHECK(identical(narrow->weight.detach(), wide->weight.detach().to(kBFloat16)));
}

TEST_CASE_METHOD(Folder, "A saved file is laid out as the format says, with the widest elements first") {
  save_file({{"a", full({1}, 2, kUInt8)}, {"b", full({}, 0x02020202, kInt32)}}, path);
  const std::string header = R"({"__metadata__":{"astern.checksum.header":"a2a5b8be84f6c849",)"
                             R"("astern.checksum.tensors":"c9f42e6c9e93dfff 683bd74a98ad5c6b"},)"
                             R"("a":{"data_offsets":[4,5],"dtype":"U8","shape":[1]},)"
                             R"("b":{"data_offsets":[0,4],"dtype":"I32","shape":[]}}    )";
  CHECK(bytes_of(path) == file_with(header, 5));
}

TEST_CASE_METHOD(Folder, "Every dtype and layout comes back as it was") {
  const Tensor grid = arange(12).reshape({3, 4}).to(
      GENERATE(kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kHalf, kBFloat16, kFloat32, kFloat64));
  const NamedTensors tensors = {{"whole", grid},
                                {"transposed", grid.t()},
                                {"a \"row\"\n", grid[1]},
                                {"expanded", grid[2].expand({2, 4})},
                                {"", grid[2][3]},
                                {"empty", grid.narrow(1, 2, 0)},
                                {"special", tensor({-0.0, std::nan(""), kInfinity}).requires_grad_()}};
  save_file(tensors, path, {{"epoch", "3"}});
  const auto loaded = load_file(path);
  CHECK(loaded.size() == tensors.size());
  for (const auto& [name, value] : tensors) CHECK(identical(loaded.at(name), value));
  CHECK(safetensors::load_metadata(path).at("epoch") == "3");
}

TEST_CASE_METHOD(Folder, "A stored bool that is neither 0 nor 1 loads as true") {
  std::ofstream(path) << file_with("{" + item("x", "BOOL", "2", "0,2") + "}", 2);
  CHECK(identical(load_file(path).at("x"), tensor({true, true})));
}

TEST_CASE_METHOD(Folder, "A damaged or foreign file is refused by name, before any tensor is allocated") {
  using namespace std::string_literals;
  const std::string x = item("x", "F32", "2", "0,8");
  const std::pair<std::string, std::string> cases[] = {
      {"", "it is empty"},
      {"<html>Not found</html>", "it is not a safetensors file"},
      {"version https://git-lfs.github.com/spec/v1\n", "it is a Git LFS pointer"},
      {"PK\3\4\0\0\10\10\0\0\0\0"s, "it is a zip archive, such as PyTorch writes"},
      {"\x80\2\x8a\nl\xfc\x9c\x46\xf9 j"s, "it is a bare pickle"},
      {"\xff\xff\xff\xff\xff\xff\xff\xff{}", "its header claims 18446744073709551615 bytes"},
      {"\0\0\0\1\0\0\0\0{}"s, "it is cut off inside its header"},
      {file_with("{" + x, 8), "its header is not valid JSON"},
      {file_with(R"({"x":)" + std::string(100000, '[') + std::string(100000, ']') + "}", 0),
       "its header is nested more than 16 deep"},
      {file_with(R"({"__metadata__":{"epoch":3}})", 0), "its metadata is not a map of strings"},
      {file_with("{" + item("x", "F8_E4M3", "2", "0,2") + "}", 2), "x is of the type F8_E4M3, which astern lacks"},
      {file_with("{" + item("x", "F32", "-2", "0,8") + "}", 8), "x has no valid shape"},
      {file_with("{" + item("x", "F32", "2.5", "0,8") + "}", 8), "x has no valid shape"},
      {file_with("{" + item("x", "F32", "2", "0,18446744073709551615") + "}", 8), "x has no valid data_offsets"},
      {file_with("{" + item("x", "F32", "2", "8") + "}", 8), "x is F32 [2], or 8 bytes, but its data_offsets are [8]"},
      {file_with("{" + item("x", "F32", "3", "0,8") + "}", 8), "x is F32 [3], or 12 bytes"},
      {file_with("{" + item("x", "F32", "4294967296,4294967296", "0,0") + "}", 0), "x: the shape [4294967296, "},
      {file_with("{" + x + "," + item("y", "U8", "1000000000000", "8,1000000000008") + "}", 8),
       "it is cut off: its tensors take 1000000000008 bytes, and 8 are there"},
      {file_with("{" + x + "," + item("y", "F32", "2", "4,12") + "}", 12), "y starts at byte 4, but what is before it"},
      {file_with("{" + item("x", "F32", "2", "4,12") + "}", 12), "x starts at byte 4"},
      {file_with("{" + x + "}", 11), "3 bytes follow its last tensor"},
  };
  const int64_t allocations = memory::stats().allocations;
  CHECK_ERROR(load_file(path), "cannot load " + path + ": No such file or directory");
  CHECK_ERROR(load_file(root), "cannot load " + root + ": Is a directory");
  for (const auto& [bytes, cause] : cases) {
    std::ofstream(path) << bytes;
    CHECK_ERROR(load_file(path), "cannot load " + path + ": " + cause);
  }
  CHECK(memory::stats().allocations == allocations);
}

TEST_CASE_METHOD(Folder, "A header whose length begins like a pickle is no pickle") {
  std::ofstream(path) << file_with("{}" + std::string(0x280 - 2, ' '), 0);
  CHECK(load_file(path).empty());
}

TEST_CASE("A file that is cut off anywhere is refused, and no changed byte does worse") {
  const std::string bytes = bytes_of(fixture("archive_v1"));
  serialize::InputArchive archive;
  size_t refused = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    refused += error_of([&] { archive.load_from(bytes.data(), at); }).starts_with("cannot load the buffer: ") ? 1 : 0;
    for (const char other : {'9', '\xff'}) {
      const std::string changed = std::string(bytes).replace(at, 1, 1, other);
      error_of([&] { archive.load_from(changed.data(), changed.size()); });
    }
  }
  CHECK(refused == bytes.size());
}

TEST_CASE("A file with checksums loads, even after Python has written it again in another order") {
  const std::string path = fixture(GENERATE("checksums_v1", "checksums_rewritten"));
  const auto loaded = load_file(path);
  CHECK((loaded.size() == 4 && identical(loaded.at("a"), tensor({1.5F, -2.0F})) &&
         identical(loaded.at("b"), tensor({3.0F, 4.0F}))));
  CHECK((identical(loaded.at("c"), tensor({{1, 2}}, kInt32)) && identical(loaded.at("empty"), empty({0}))));
  CHECK(safetensors::load_metadata(path) == safetensors::Metadata{{"epoch", "3"}});
}

TEST_CASE("A file with checksums is refused if any one bit of it has changed") {
  const std::string bytes = bytes_of(fixture("checksums_v1"));
  size_t refused = 0;
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string changed = bytes;
    changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ 1 << bit % 8);
    const std::string error = error_of([&] { serialize::InputArchive().load_from(changed.data(), changed.size()); });
    refused += error.starts_with("cannot load the buffer: ") ? 1 : 0;
  }
  CHECK(refused == 8 * bytes.size());
}

TEST_CASE_METHOD(Folder, "A header that is well formed, but means something else, is refused") {
  const auto [before, after, cause] = GENERATE(table<std::string, std::string, std::string>({
      {R"("a":)", R"("A":)", "its header"},
      {"I32", "F32", "its header"},
      {R"("shape":[1,2])", R"("shape":[2,1])", "its header"},
      {R"("epoch":"3")", R"("epoch":"4")", "its header"},
      {"astern.checksum.header", "astern.checksum.heater", "its header"},
      {R"([0,8],"dtype":"F32","shape":[2]},"b":{"data_offsets":[8,16])",
       R"([8,16],"dtype":"F32","shape":[2]},"b":{"data_offsets":[0,8])", "the tensor b"},
  }));
  std::string bytes = bytes_of(fixture("checksums_v1"));
  std::ofstream(path) << bytes.replace(bytes.find(before), before.size(), after);
  CHECK_ERROR(load_file(path), path + ": it is damaged: " + cause + " does not match its checksum");
  if (cause == "its header") CHECK_ERROR(safetensors::load_metadata(path), "its header does not match");
}

TEST_CASE_METHOD(Folder, "Damage to the elements is found by every way of loading, and changes nothing") {
  const nn::Linear saved(300, 300), model(300, 300);
  std::stringstream stream;
  save(saved, path);
  save(saved, stream);
  std::string bytes = stream.str();
  REQUIRE((bytes == bytes_of(path)));
  bytes[bytes.size() - 4] ^= 1;
  std::ofstream(path) << bytes;
  stream.str(bytes);

  const Tensor bias = model->bias.clone();
  const std::string cause = "it is damaged: the tensor weight does not match its checksum";
  CHECK_ERROR(load_file(path), cause);
  CHECK_ERROR(load(model, path), cause);
  CHECK_ERROR(load(model, stream), cause);
  CHECK_ERROR(load(model, bytes.data(), bytes.size()), cause);
  CHECK(identical(model->bias, bias));
}

TEST_CASE_METHOD(Folder, "Checksums that come with the metadata are replaced") {
  save_file({{"x", ones({2})}}, path, {{"astern.checksum.header", "old"}, {"astern.checksum.tensors", "old"}});
  CHECK(identical(load_file(path).at("x"), ones({2})));
  CHECK(safetensors::load_metadata(path).empty());
}

TEST_CASE_METHOD(Folder, "A save that fails, or is killed, leaves the old file") {
  const Tensor small = ones({2}), large = ones({10000});
  save_file({{"x", small}}, path);
  const std::string before = bytes_of(path);

  CHECK_ERROR(save_file({{"x", Tensor()}}, path), "the tensor x is undefined");
  CHECK_ERROR(save_file({{"__metadata__", small}}, path), "reserves the name __metadata__");
  CHECK_ERROR(save_file({{"\xff", small}}, path), "not UTF-8");
  CHECK_ERROR(save_file({{"x", small}}, root + "/absent/x"), root + "/absent/x: No such file or directory");
  CHECK_ERROR(save_file({{"x", small}}, root), root + ": Is a directory");

  // Past a limit on the size of files, a write raises a signal, and then fails as on a full disk.
  const auto status_of_child = [&](void (*on_signal)(int)) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit limit{1000, 1000};
      setrlimit(RLIMIT_FSIZE, &limit);
      std::signal(SIGXFSZ, on_signal);
      _exit(error_of([&] { save_file({{"x", large}}, path); }) == "cannot save " + path + ": File too large" ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  };
  CHECK(status_of_child(SIG_IGN) == 0);
  CHECK(count_files(root) == 1);
  const int killed = status_of_child([](int) { raise(SIGKILL); });
  CHECK(WTERMSIG(killed) == SIGKILL);
  CHECK(bytes_of(path) == before);
}

TEST_CASE_METHOD(Folder, "A save follows links, and keeps permissions or else obeys the umask") {
  const std::string link = root + "/latest";
  fs::create_symlink("saved", link);
  const mode_t umask_before = umask(027);
  save_file({{"x", zeros({1})}}, link);
  CHECK(fs::status(path).permissions() == fs::perms{0640});

  fs::permissions(path, fs::perms{0604});
  save_file({{"y", ones({1})}}, link);
  umask(umask_before);
  CHECK(fs::is_symlink(link));
  CHECK(fs::status(path).permissions() == fs::perms{0604});
  CHECK(load_file(path).contains("y"));
  CHECK(count_files(root) == 2);

  fs::create_symlink("loop", root + "/loop");
  CHECK_ERROR(save_file({}, root + "/loop"), "Too many levels of symbolic links");
}

TEST_CASE_METHOD(Folder, "A pipe is written to and read from, not replaced") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const Tensor sent = arange(100000);
  const std::jthread writer([&] { save_file({{"x", sent}}, path); });
  CHECK(identical(load_file(path).at("x"), sent));
  CHECK(fs::is_fifo(path));
}

TEST_CASE("A tensor goes out through DLPack with no copy, and lives until the receiver is done") {
  const auto [dtype, code, bits] = GENERATE(table<Dtype, int, int>(
      {{kBool, 6, 8}, {kUInt8, 1, 8}, {kInt32, 0, 32}, {kInt64, 0, 64}, {kFloat32, 2, 32}, {kFloat64, 2, 64}}));
  const auto make = [dtype = dtype] { return arange(12).to(dtype).reshape({3, 4}).t().slice(0, 1); };
  const int64_t live_before = memory::stats().live_bytes;
  Tensor source = make();
  DLManagedTensor* managed = toDLPack(source);
  const DLTensor& lent = managed->dl_tensor;
  CHECK(lent.data == source.data_ptr());
  source.reset();
  CHECK(memory::stats().live_bytes > live_before);
  CHECK((lent.dtype.code == code && lent.dtype.bits == bits && lent.dtype.lanes == 1));
  CHECK(lent.device.device_type == kDLCPU);
  CHECK(std::vector(lent.shape, lent.shape + lent.ndim) == std::vector<int64_t>{3, 3});
  CHECK(std::vector(lent.strides, lent.strides + lent.ndim) == std::vector<int64_t>{1, 4});
  CHECK(identical(fromDLPack(managed), make()));
  CHECK(memory::stats().live_bytes == live_before);
}

TEST_CASE("A tensor comes in through DLPack with no copy, and is released once, unless it is refused") {
  std::array<float, 5> elements{0, 1, 2, 3, 4};
  std::array<int64_t, 2> shape{2, 2}, backwards{2, -1};
  int releases = 0;
  DLManagedTensor managed{{elements.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, sizeof(float)},
                          &releases,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  const auto error_after = [&](const std::function<void(DLTensor&)>& change) {
    DLManagedTensor changed = managed;
    change(changed.dl_tensor);
    return error_of([&] { fromDLPack(&changed); });
  };
  CHECK_CONTAINS(error_after([](DLTensor& t) { t.device.device_type = kDLOpenCL; }), "neither the CPU nor a CUDA GPU");
  CHECK_CONTAINS(error_after([](DLTensor& t) { t.dtype.bits = 8; }), "no dtype for type code 2 with 8 bits");
  CHECK_CONTAINS(error_after([](DLTensor& t) { t.byte_offset = 1; }), "not aligned");
  CHECK_CONTAINS(error_after([](DLTensor& t) { t.shape = nullptr; }), "no valid shape");
  CHECK_CONTAINS(error_after([&](DLTensor& t) { t.strides = backwards.data(); }), "but are [2, -1]");

  Tensor row = fromDLPack(&managed)[1];
  row.mul_(10);
  CHECK(elements == std::array<float, 5>{0, 1, 2, 30, 40});
  CHECK(releases == 0);
  row.reset();
  CHECK(releases == 1);
  fromDLPack(&managed, [&](void*) { releases += 10; });
  CHECK(releases == 11);
}

}  // namespace
}  // namespace astern::test
