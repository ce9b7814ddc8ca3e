// Averaging gradients while backward goes on.
//
// Ranks may reach their parameters in different orders, or not at all, yet must begin the same collectives. So they
// send by a layout on which they have agreed, each bucket as soon as it and those before it are ready, and the rest at
// the end of the pass. A census then tells all whether that layout has served. If not, as in the first pass, they agree
// on one from the order that rank 0 has just seen, and send again.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "astern/engine/hook.h"
#include "nn/parallel/channel.h"

namespace astern::distributed {

inline constexpr std::string_view kDataParallel = "DistributedDataParallel";

/// A collective. Throws on every rank unless all still have parameters of these names, shapes, dtypes and devices.
void check_same_parameters(Channel& channel, const std::vector<std::string>& names, const variable_list& parameters);

class Reducer {
 public:
  /// The parameters are distinct. `channel` must outlive this.
  Reducer(Channel& channel, std::vector<std::string> names, variable_list parameters, int64_t bucket_bytes);

  /// The bucket hook of the parameters. After a pass's last bucket, the gradients are the means.
  void take(const GradBucket& ready);

 private:
  /// What a rank says of a parameter in the census. The greatest answer counts. A frozen parameter may still
  /// have a gradient, which an optimiser would apply.
  enum Use : uint8_t { kFrozen, kIdle, kHasGrad };

  struct Member {
    size_t parameter;
    Tensor own, mean;  // Views of the bucket's buffers.
    Dtype dtype;       // The parameter's, when the layout was made.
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
  std::vector<Use> take_census(bool& must_resend);
  bool covers(const std::vector<Use>& uses) const;
  void agree_on_layout(const std::vector<Use>& uses);
  void add_bucket(const std::vector<size_t>& parameters);
  void receive(const Bucket& bucket, const std::vector<Use>& uses);

  Channel& channel_;
  std::vector<std::string> names_;
  variable_list parameters_;
  int64_t bucket_bytes_;
  std::vector<Bucket> layout_;

  // Since the last pass that finished. One that throws leaves these to the next, so the ranks stay in step.
  size_t num_sent_ = 0;
  std::vector<int64_t> arrivals_;  // For each parameter, how many were ready before it; negative if it is not.
  int64_t num_arrived_ = 0;
  bool has_restarted_ = false;
};

}  // namespace astern::distributed
