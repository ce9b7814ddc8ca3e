// Python's pickle format, read as plain data. A pickle is a program for a stack machine, which may ask for any function
// to be called. Here such a call is only written down, as a node like any other, and nothing is ever run.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace astern::files {

struct PickleNode {
  enum class Kind : uint8_t { kNone, kBool, kInteger, kReal, kText, kList, kTuple, kDict, kGlobal, kCall, kPersistent };

  Kind kind;
  int64_t integer = 0;         // Or a bool, or the bits of a real.
  std::string_view text = {};  // Of a global, the module and the name with a newline between.
  /// The positions of other nodes, which may form cycles. A dictionary's are its keys and values by turns, and so are a
  /// call's. A persistent ID has one.
  std::vector<int32_t> items = {};
  int32_t function = -1, arguments = -1, state = -1;  // Of a call. The state is negative if it was given none.
};

struct Pickle {
  std::vector<PickleNode> nodes;
  int32_t root;
};

/// The result points into `bytes`, and has at most one node for each of them. Throws an `Error` that holds just the
/// cause.
Pickle parse_pickle(std::string_view bytes);

}  // namespace astern::files
