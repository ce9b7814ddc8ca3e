// The instructions of a nest as statements of CUDA C++.
#pragma once

#include <string>
#include <vector>

#include "kernels/cuda/arrangement.h"
#include "kernels/cuda/definitions.h"
#include "kernels/schedule.h"

namespace astern::kernels::cuda {

/// Value `i` is named `vi`. It is an array if it differs between the lanes of a pack, which `k` counts. Access `i` is
/// `task.xi`.
class StepSource {
 public:
  StepSource(ArrayRef<Instruction> body, const Structure& structure);

  bool is_packed(int position) const { return is_packed_[position] != 0; }
  /// In lane `k`.
  std::string value(int position) const;

  /// What steps need in order to find their elements: for the kept loops from `row`, or for the reduced from `point`.
  std::vector<Definition> coordinates(bool of_reduced) const;

  /// `for_each_lane` is more statements, which may name the values.
  std::string statements(const Steps& steps, std::string_view for_each_lane = {}) const;

  /// Declares a value, given its expression in lane `k`.
  std::string definition(int position, std::string_view expression) const;

 private:
  bool moves_whole_packs(int position) const;
  /// `lane` is the coordinate along the vector loop, if packs have several lanes.
  std::string offset(int access, std::string_view lane = "lanes[k]") const;
  std::string element(int access) const;
  std::string expression(int position) const;
  std::string declaration(int position) const;
  /// Loads or stores.
  std::string transfers(const Steps& steps) const;

  ArrayRef<Instruction> body_;
  const Structure& structure_;
  std::vector<char> is_packed_;
};

/// Runs statements for each `k`.
std::string lane_loop(std::string_view statements);

}  // namespace astern::kernels::cuda
