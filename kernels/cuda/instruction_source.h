// The instructions of a nest as statements of CUDA C++.
#pragma once

#include <string>
#include <vector>

#include "kernels/cuda/arrangement.h"
#include "kernels/cuda/definitions.h"
#include "kernels/row_schedule.h"

namespace astern::kernels::cuda {

/// Value `i` is named `vi`. It is an array if it differs between the lanes of a pack, which `k` counts. Access `i` is
/// `task.xi`.
class InstructionSource {
 public:
  InstructionSource(ArrayRef<Instruction> body, const Structure& structure);

  bool is_packed(int position) const { return is_packed_[position] != 0; }
  /// The expression that names the value at `position`, in lane `k`.
  std::string value(int position) const;

  /// The definitions of the indices with which instructions find their elements. They are computed from `row` for the
  /// kept loops, or from `point` for the reduced ones.
  std::vector<Definition> coordinates(bool of_reduced) const;

  /// The statements for `instructions`. `for_each_lane` holds more statements to run in each lane, which may name their
  /// values.
  std::string statements(const InstructionList& instructions, std::string_view for_each_lane = {}) const;

  /// Declares a value, given its expression in lane `k`.
  std::string definition(int position, std::string_view expression) const;

 private:
  bool moves_whole_packs(int position) const;
  /// The expression for an access's offset. `lane` is the coordinate along the vector loop, if packs have several
  /// lanes.
  std::string offset(int access, std::string_view lane = "lanes[k]") const;
  std::string element(int access) const;
  std::string expression(int position) const;
  std::string declaration(int position) const;
  /// The statements that load or store the packs of `instructions`.
  std::string transfers(const InstructionList& instructions) const;

  ArrayRef<Instruction> body_;
  const Structure& structure_;
  std::vector<char> is_packed_;
};

/// Wraps `statements` in a loop over the lanes, whose index is `k`.
std::string lane_loop(std::string_view statements);

}  // namespace astern::kernels::cuda
