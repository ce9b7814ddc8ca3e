#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "dispatch/recorder.h"
#include "engine/tensor_impl.h"
#include "tracing/boundary.h"

namespace astern::tracing {

/// Whether no element of `part` comes before the first of `whole`, or after its last.
bool lies_within(const Layout& part, const Layout& whole);

/// Fake tensors in place of lifted ones, with their layouts, and sharing what they share. It also notes which fakes
/// outlive the trace, and so builds the trace's `Boundary`.
class StandIns {
 public:
  /// `recorder` and `lifted` must outlive this object.
  StandIns(dispatch::Recorder& recorder, const LiftedList& lifted);

  const Tensor& operator[](size_t position) const { return fakes_[position]; }

  /// Whether the fake is a stand-in itself, and nothing can change it.
  bool is_constant(const Tensor& fake) const;

  /// Makes a defined fake one of the boundary's results, and returns its index there. The run gives it the contents
  /// that it has when the trace ends.
  int32_t escape(const Tensor& fake);

  /// Makes the boundary keep a lifted tensor until after the run.
  void keep(int32_t position) { boundary_.is_kept[position] = true; }

  /// Ends the recording.
  std::shared_ptr<const compiler::Dataflow> finish(Boundary& boundary);

 private:
  Tensor make_stand_in(int32_t position, const std::shared_ptr<Storage>& storage, int64_t offset) const;
  Boundary::Result describe(const Tensor& fake);

  dispatch::Recorder& recorder_;
  const LiftedList& lifted_;
  variable_list fakes_;
  std::vector<int64_t> first_versions_;
  /// For each input's storage, the stand-ins that lie in it.
  std::unordered_map<const Storage*, std::vector<int32_t>> occupants_;

  Boundary boundary_;
  variable_list escaped_;
  std::unordered_map<const engine::TensorImpl*, int32_t> result_numbers_;
  /// Each counter's owner, numbered as in `Boundary::Result::counter`.
  std::unordered_map<const engine::Version*, int32_t> counters_;
  std::vector<Storage*> outputs_;
  std::unordered_map<const Storage*, int32_t> output_numbers_;
};

}  // namespace astern::tracing
