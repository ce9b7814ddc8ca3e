// Whole safetensors files, from any input and to any output.
#pragma once

#include "astern/nn/files/safetensors.h"
#include "nn/files/header.h"
#include "nn/files/output.h"

namespace astern::files {

struct Contents {
  std::map<std::string, Tensor> tensors;
  safetensors::Metadata metadata;
};

/// Reads what follows the header, and throws if a tensor does not match its checksum.
std::map<std::string, Tensor> read_tensors(const Header& header, Input& input);

/// Writes a whole file. If a name or the metadata cannot be stored, it throws before anything is written to `output`.
void write_contents(const Contents& contents, Output output);

}  // namespace astern::files
