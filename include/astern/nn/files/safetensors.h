// Files of named tensors, which Python's `safetensors` package reads and writes too.
#pragma once

#include <map>
#include <string>

#include "astern/nn/named_tensors.h"

#pragma GCC visibility push(default)
namespace astern::safetensors {

/// Free text by key, kept in a file's header.
using Metadata = std::map<std::string, std::string>;

/// New contiguous tensors, in the file's dtypes, except that uint16 becomes int32 and uint32 becomes
/// int64. Throws, naming the file and the cause, if it is damaged or holds another dtype. A path that ends in `.json`
/// is the index of a model in several files, which are all loaded.
std::map<std::string, Tensor> load_file(const std::string& path);

/// Reads and checks only the header. The checksums are left out of the result.
Metadata load_metadata(const std::string& path);

/// Replaces the file in one step: after a failure or a crash it is as it was. Names and metadata must be UTF-8.
/// Checksums are added to the metadata, under two keys that start with `astern.checksum.`.
void save_file(const NamedTensors& tensors, const std::string& path, const Metadata& metadata = {});

}  // namespace astern::safetensors
#pragma GCC visibility pop
