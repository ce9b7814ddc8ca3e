#include "astern/nn/data/mnist.h"

#include <filesystem>

#include "core/check.h"
#include "nn/data/idx.h"

namespace astern::data::datasets {
namespace {

constexpr int64_t kSide = 28;

std::string locate(const std::string& root, const std::string& name) {
  std::string path = std::filesystem::path(root) / name;
  std::error_code error;
  if (std::filesystem::exists(path, error)) return path;
  if (std::filesystem::exists(path + ".gz", error)) return path + ".gz";
  fail("cannot read {}: {}", path, error ? error.message() : "there is no such file, with or without .gz");
}

}  // namespace

MNIST::MNIST(const std::string& root, Mode mode) : mode_(mode) {
  const std::string part = is_train() ? "train" : "t10k";
  const std::string images_path = locate(root, part + "-images-idx3-ubyte");
  const std::string labels_path = locate(root, part + "-labels-idx1-ubyte");
  const Tensor images = read_idx(images_path, {kSide, kSide}), labels = read_idx(labels_path, {});
  if (images.size(0) != labels.size(0)) {
    fail("MNIST: {} has {} images, but {} has {} labels", images_path, images.size(0), labels_path, labels.size(0));
  }
  images_ = images.unsqueeze(1).to(kFloat32).div_(UINT8_MAX);
  targets_ = labels.to(kInt64);
}

Example<> MNIST::get(size_t index) {
  const auto row = static_cast<int64_t>(index);
  return {images_[row], targets_[row]};
}

}  // namespace astern::data::datasets
