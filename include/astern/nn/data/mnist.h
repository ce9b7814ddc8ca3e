#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "astern/nn/data/datasets.h"

#pragma GCC visibility push(default)
namespace astern::data::datasets {

/// MNIST, or any data set in the same files, such as Fashion-MNIST. It is read whole into memory.
class MNIST : public Dataset<MNIST> {
 public:
  /// Which pair of files to read.
  enum class Mode { kTrain, kTest };

  /// Reads `train-images-idx3-ubyte` and `train-labels-idx1-ubyte` from the folder `root`, or the two that start with
  /// `t10k` for `kTest`. Each may be gzipped, with or without `.gz` after its name. Throws, naming the file, if one is
  /// missing or damaged, or if the two do not match.
  explicit MNIST(const std::string& root, Mode mode = Mode::kTrain);

  /// Views of one image and its label.
  Example<> get(size_t index) override;

  std::optional<size_t> size() const override { return images_.size(0); }
  /// Whether it was made with `kTrain`.
  bool is_train() const noexcept { return mode_ == Mode::kTrain; }

  /// `[size, 1, 28, 28]`, float32, from 0 to 1.
  const Tensor& images() const { return images_; }
  /// `[size]`, int64.
  const Tensor& targets() const { return targets_; }

 private:
  Mode mode_;
  Tensor images_;
  Tensor targets_;
};

}  // namespace astern::data::datasets
#pragma GCC visibility pop
