// Averaging gradients across the ranks, overlapped with the backward pass.
//
// A bucket is a flat buffer that holds several gradients, and is sent in one all-reduce. The layout is the ordered list
// of buckets, with the parameters that each holds.
//
// Ranks may reach their parameters in different orders, or not at all, yet must begin the same collectives. So they all
// follow one layout: each bucket is sent as soon as it and those before it are ready, and the rest are sent at the end
// of the pass. One more small all-reduce, of each parameter's `Use`, then tells every rank whether that layout was
// still valid. If it was not, as in the first pass, the ranks build a new one from the order that rank 0 has just seen,
// and send again.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "astern/engine/hook.h"
#include "nn/parallel/communicator.h"

namespace astern::distributed {

inline constexpr std::string_view kDataParallel = "DistributedDataParallel";

/// This is a collective. It throws on every rank unless all still have parameters of these names, shapes, dtypes and
/// devices.
void check_same_parameters(Communicator& communicator, const std::vector<std::string>& names,
                           const variable_list& parameters);

class GradReducer {
 public:
  /// The parameters are distinct. `communicator` must outlive the reducer.
  GradReducer(Communicator& communicator, std::vector<std::string> names, variable_list parameters,
              int64_t bucket_bytes);

  /// The parameters' bucket hook calls this. After a pass's last bucket, each gradient holds its mean over the ranks.
  void take(const GradBucket& ready);

 private:
  /// A parameter's status on one rank at the end of a pass. The maximum over the ranks decides. `kHasGrad` outranks
  /// `kFrozen` because a frozen parameter may still have a gradient, which an optimiser would apply.
  enum Use : uint8_t { kFrozen, kIdle, kHasGrad };

  struct Member {
    size_t parameter;
    Tensor own, mean;  // Views of the bucket's buffers.
    Dtype dtype;       // The parameter's dtype when the layout was made.
    bool is_cuda;
  };
  struct Bucket {
    Tensor own, sum;
    std::vector<Member> members;
  };

  bool fits(const Member& member) const;
  bool fits(const Bucket& bucket) const;
  Tensor grad_of(const Member& member) const;
  bool is_ready(const Bucket& bucket) const;
  bool is_stale(const Bucket& bucket) const;
  void send(const Bucket& bucket);
  void finish_pass(size_t num_sent_early);
  std::vector<Use> all_reduce_uses(bool& must_resend);
  bool covers(const std::vector<Use>& uses) const;
  void agree_on_layout(const std::vector<Use>& uses);
  void add_bucket(const std::vector<size_t>& parameters);
  void receive(const Bucket& bucket, const std::vector<Use>& uses);

  Communicator& communicator_;
  std::vector<std::string> names_;
  variable_list parameters_;
  int64_t bucket_bytes_;
  std::vector<Bucket> layout_;

  // These record the progress since the last pass that finished. A pass that throws leaves them for the next one, so
  // that the ranks stay in step.
  size_t num_sent_ = 0;
  std::vector<int64_t> arrivals_;  // Each parameter's position in the order of readiness, or -1 if it is not ready.
  int64_t num_arrived_ = 0;
  bool has_restarted_ = false;
};

}  // namespace astern::distributed
