#include "nn/files/shards.h"

#include <nlohmann/json.hpp>

#include <filesystem>

#include "core/check.h"
#include "core/limits.h"
#include "core/printable.h"
#include "nn/files/safetensors.h"

namespace astern::files {
namespace {

using nlohmann::json;

// For each file, the names of its tensors.
std::map<std::string, std::vector<std::string>> read_index(Input& input) {
  if (input.remaining() > kMostHeaderBytes) input.refuse(fmt::format("an index may have {} bytes", kMostHeaderBytes));
  std::string text(input.remaining(), '\0');
  input.read(text.data(), std::ssize(text));
  const auto check_depth = [&](int depth, json::parse_event_t /*event*/, const json& /*value*/) {
    if (depth > kMostHeaderNesting) input.refuse("it is nested too deeply to be an index");
    return true;
  };
  std::map<std::string, std::string> files;
  try {
    json::parse(text, check_depth).at("weight_map").get_to(files);
  } catch (const json::exception& error) {
    input.refuse(
        fmt::format("it is not UTF-8 JSON with a weight_map from names to files: {}", printable(error.what())));
  }
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& [name, file] : files) {
    if (file.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
      input.refuse(fmt::format("its shard {} is not a file beside it", printable(file)));
    names[file].push_back(name);
  }
  return names;
}

}  // namespace

std::map<std::string, Tensor> read_shards(const std::string& index_path) {
  Input index(index_path);
  std::map<std::string, Tensor> tensors;
  for (const auto& [file, names] : read_index(index)) {
    Input input(std::filesystem::path(index_path).replace_filename(file));
    std::map<std::string, Tensor> shard = read_tensors(read_header(input), input);
    for (const std::string& name : names) {
      if (!tensors.insert(shard.extract(name)).inserted)
        index.refuse(fmt::format("its shard {} lacks the tensor {}", printable(file), printable(name)));
    }
  }
  return tensors;
}

}  // namespace astern::files
