#include <zlib.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string>

#include "astern/astern.h"
#include "test/support/catch.h"

namespace astern::data::datasets {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPixels = 28 * 28;

std::string header(std::initializer_list<uint32_t> words) {
  std::string bytes;
  for (const uint32_t word : words) {
    for (const int shift : {24, 16, 8, 0}) bytes.push_back(static_cast<char>(word >> shift));
  }
  return bytes;
}

// Two images, black but for the second one's pixel at row 1, column 2.
std::string two_images() {
  std::string pixels(2 * kPixels, '\0');
  pixels[kPixels + 28 + 2] = '\xff';
  return header({0x803, 2, 28, 28}) + pixels;
}

void write_plain(const std::string& path, const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }

void write_gzipped(const std::string& path, const std::string& bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
}

// A scratch folder that starts with a good training set.
struct Folder {
  Folder() {
    REQUIRE(mkdtemp(root.data()) != nullptr);
    images = root + "/train-images-idx3-ubyte";
    labels = root + "/train-labels-idx1-ubyte";
    write_plain(images, two_images());
    write_plain(labels, header({0x801, 2}) + "\x07\x03");
  }
  ~Folder() { fs::remove_all(root); }

  std::string root = fs::temp_directory_path() / "astern-XXXXXX";
  std::string images, labels;
};

TEST_CASE_METHOD(Folder, "MNIST gives scaled images and int64 labels, from plain or gzipped files") {
  if (GENERATE(false, true)) {
    fs::remove(images);
    write_gzipped(images + ".gz", two_images());
  }
  MNIST data(root);
  CHECK(data.is_train());
  CHECK(data.size() == 2);
  CHECK(data.images().sizes() == IntArrayRef{2, 1, 28, 28});
  CHECK(data.images().dtype() == kFloat32);
  CHECK(data.images()[1][0][1][2].item<float>() == 1);
  CHECK(data.images().sum().item<float>() == 1);
  CHECK(data.targets().dtype() == kInt64);
  CHECK(equal(data.targets(), tensor({7, 3})));

  const Example<> batch = data.map(transforms::Stack<>()).get_batch({1, 0});
  CHECK(equal(batch.data, data.images().flip(0)));
  CHECK(equal(batch.target, tensor({3, 7})));
}

TEST_CASE_METHOD(Folder, "A missing file, or a folder in its place, is named") {
  CHECK_ERROR(MNIST(root, MNIST::Mode::kTest), root + "/t10k-images-idx3-ubyte: there is no such file");
  fs::remove(labels);
  fs::create_directory(labels);
  CHECK_ERROR(MNIST(root), labels + ": Is a directory");
}

TEST_CASE_METHOD(Folder, "A file that does not match its header is named, with the cause") {
  const auto write = GENERATE(&write_plain, &write_gzipped);
  const auto check_refused = [&](const std::string& bytes, const std::string& cause) {
    write(images, bytes);
    CHECK_ERROR(MNIST(root), images + ": " + cause);
  };
  check_refused("", "the file is cut off inside its header");
  check_refused(two_images().substr(0, 10), "the file is cut off inside its header");
  check_refused(two_images().substr(0, 16 + 2 * kPixels - 1), "the file is cut off");
  check_refused(header({0x803, UINT32_MAX, 28, 28}), "the file is cut off: it is too short for the shape [4294967295");
  check_refused(two_images() + "x", "it is too long for the shape [2, 28, 28]");
  check_refused("<html>Not found</html>", "it is not an IDX file");
  check_refused(header({0x803, 2, 32, 32}), "its items are [32, 32], not [28, 28]");
  check_refused(header({0x803, 0, 28, 28}), "it holds no items");
}

TEST_CASE_METHOD(Folder, "A gzip stream that is cut off anywhere, or fails its checksum, is refused") {
  write_gzipped(images, two_images());
  const auto size = static_cast<std::streamoff>(fs::file_size(images));
  std::fstream(images, std::ios::in | std::ios::out | std::ios::binary).seekp(size - 8).write("oops", 4);
  CHECK_ERROR(MNIST(root), images + ": its gzip stream is corrupt");

  write_gzipped(images, two_images());
  for (std::streamoff kept = size - 1; kept >= 0; --kept) {
    fs::resize_file(images, kept);
    CHECK_ERROR(MNIST(root), images + ": the file is cut off");
  }
}

TEST_CASE_METHOD(Folder, "Images and labels must be equally many") {
  write_plain(labels, header({0x801, 3}) + "\x01\x02\x03");
  CHECK_ERROR(MNIST(root), images + " has 2 images, but " + labels + " has 3 labels");
}

}  // namespace
}  // namespace astern::data::datasets
