// A module's parameters or its buffers, and the collectives that make them equal on all ranks.
#pragma once

#include <string>
#include <vector>

#include "astern/nn/ordered_dict.h"
#include "nn/parallel/communicator.h"

namespace astern::distributed {

/// Distinct tensors and their names. A tensor that the module has under two names is listed under the first. The
/// methods that take a communicator are collectives.
struct ReplicatedTensors {
  /// `word` is the noun for each tensor in error messages, such as "buffer".
  ReplicatedTensors(const char* word, const OrderedDict<std::string, Tensor>& named);

  /// Throws on every rank, naming the first difference, unless all have the same `outlines`.
  void check_same(Communicator& communicator) const;

  /// Gives the tensors the values of rank 0, once `check_same` has passed. Small ones share a message. A tensor that
  /// has those values already is not written, so a graph that has saved it stays valid.
  void broadcast_from_first_rank(Communicator& communicator) const;

  std::vector<std::string> names;
  variable_list tensors;
  /// For each name, tied ones included, a description of everything but the values that must agree between the ranks.
  std::vector<std::string> outlines;
};

}  // namespace astern::distributed
