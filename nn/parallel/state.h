// A module's parameters or its buffers, and how the ranks come to have the same.
#pragma once

#include <string>
#include <vector>

#include "astern/nn/ordered_dict.h"
#include "nn/parallel/channel.h"

namespace astern::distributed {

/// Distinct tensors and their names. One that a module has under two names counts under the first. The functions that
/// take a channel are collectives.
struct State {
  /// `word` is what errors call each tensor.
  State(const char* word, const OrderedDict<std::string, Tensor>& named);

  /// Throws on every rank, naming the first difference, unless all have the same `outlines`.
  void check_same(Channel& channel) const;

  /// Gives the tensors the values of rank 0, once `check_same` has passed. Small ones share a message. A tensor that
  /// has those values already is not written, so a graph that has saved it stays valid.
  void take_from_first_rank(Channel& channel) const;

  std::vector<std::string> names;
  variable_list tensors;
  /// For each name, tied ones included: all that must agree between the ranks but the values.
  std::vector<std::string> outlines;
};

}  // namespace astern::distributed
