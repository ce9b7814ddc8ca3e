#include "nn/parallel/grad_reducer.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "astern/engine/foreach.h"
#include "astern/engine/modes.h"
#include "astern/engine/ops/factories.h"
#include "astern/engine/ops/rearrangements.h"
#include "core/check.h"
#include "nn/parallel/agreement.h"

namespace astern::distributed {
namespace {

constexpr int64_t kNotReady = -1;

void copy_each(const variable_list& to, const variable_list& from) {
  if (!to.empty()) _foreach_copy_(to, from);
}

}  // namespace

void check_same_parameters(Communicator& communicator, const std::vector<std::string>& names,
                           const variable_list& parameters) {
  std::vector<std::string> outlines;
  outlines.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    outlines.push_back(fmt::format("parameter \"{}\", {}", names[i], outline(parameters[i])));
  }
  check_same(communicator, outlines, kDataParallel, "now has");
}

GradReducer::GradReducer(Communicator& communicator, std::vector<std::string> names, variable_list parameters,
                         int64_t bucket_bytes)
    : communicator_(communicator),
      names_(std::move(names)),
      parameters_(std::move(parameters)),
      bucket_bytes_(bucket_bytes),
      arrivals_(parameters_.size(), kNotReady) {}

void GradReducer::take(const GradBucket& ready) {
  if (GradMode::is_enabled()) {
    fail(
        "{}: the mean of the gradients is not differentiable, so backward cannot take create_graph. Use autograd::grad "
        "for those that are to be differentiated again",
        kDataParallel);
  }
  has_restarted_ |= ready.index == 0 && num_arrived_ > 0;
  for (const size_t parameter : ready.leaves) arrivals_[parameter] = num_arrived_++;
  const size_t num_sent_early = num_sent_;
  for (; num_sent_ < layout_.size() && (ready.is_last || is_ready(layout_[num_sent_])); ++num_sent_) {
    send(layout_[num_sent_]);
  }
  if (ready.is_last) finish_pass(num_sent_early);
}

bool GradReducer::fits(const Member& member) const {
  const Tensor& parameter = parameters_[member.parameter];
  return parameter.scalar_type() == member.dtype && parameter.is_cuda() == member.is_cuda &&
         parameter.sizes() == member.own.sizes();
}

bool GradReducer::fits(const Bucket& bucket) const {
  return std::ranges::all_of(bucket.members, [&](const Member& member) { return fits(member); });
}

bool GradReducer::is_ready(const Bucket& bucket) const {
  return std::ranges::none_of(bucket.members, [&](const Member& m) { return arrivals_[m.parameter] == kNotReady; });
}

// Returns the member's gradient, or an undefined tensor if zeros are to be sent for it.
Tensor GradReducer::grad_of(const Member& member) const {
  const Tensor& parameter = parameters_[member.parameter];
  const Tensor grad = fits(member) ? parameter.grad() : Tensor();
  if (grad.defined() && grad.sizes() != parameter.sizes()) {
    fail("{}: parameter \"{}\" has shape {}, but its grad() has shape {}", kDataParallel, names_[member.parameter],
         parameter.sizes(), grad.sizes());
  }
  return grad;
}

// Whether a later hook has changed a gradient that had been sent. Only the values can tell, since a write through
// `data()` or a pointer leaves the version as it was.
bool GradReducer::is_stale(const Bucket& bucket) const {
  variable_list changes;
  for (const Member& member : bucket.members) {
    const Tensor grad = grad_of(member);
    changes.push_back((grad.defined() ? member.own.ne(grad.to(member.own.device())) : member.own.ne(0)).any());
  }
  return stack(changes).any().item<bool>();
}

void GradReducer::send(const Bucket& bucket) {
  variable_list to, from;
  for (const Member& member : bucket.members) {
    if (const Tensor grad = grad_of(member); grad.defined()) {
      to.push_back(member.own);
      from.push_back(grad);
    } else {
      member.own.zero_();
    }
  }
  copy_each(to, from);
  communicator_.begin_all_reduce(bucket.own, bucket.sum, ReduceOp::kSum, kDataParallel);
}

// Only the first `num_sent_early` buckets can be stale, since no hook has run since the others were packed.
void GradReducer::finish_pass(size_t num_sent_early) {
  bool must_resend = has_restarted_;
  for (size_t i = 0; i < layout_.size() && !must_resend; ++i) {
    must_resend = !fits(layout_[i]) || (i < num_sent_early && is_stale(layout_[i]));
  }
  const std::vector<Use> uses = all_reduce_uses(must_resend);
  num_sent_ = 0;
  has_restarted_ = false;
  if (must_resend || !covers(uses)) {
    agree_on_layout(uses);
    for (const Bucket& bucket : layout_) send(bucket);
    communicator_.finish(kDataParallel);
  }
  num_arrived_ = 0;
  std::ranges::fill(arrivals_, kNotReady);
  for (const Bucket& bucket : layout_) receive(bucket, uses);
}

// Returns each parameter's greatest `Use` over all ranks. It also sets `must_resend` if that is true on any rank.
std::vector<GradReducer::Use> GradReducer::all_reduce_uses(bool& must_resend) {
  std::vector<int64_t> answers;
  for (const Tensor& parameter : parameters_) {
    answers.push_back(parameter.grad().defined() ? kHasGrad : parameter.requires_grad() ? kIdle : kFrozen);
  }
  answers.push_back(must_resend ? 1 : 0);
  const Tensor greatest = communicator_.all_reduce(tensor(answers, kInt64), ReduceOp::kMax, kDataParallel);
  const int64_t* results = greatest.data_ptr<int64_t>();
  must_resend = results[parameters_.size()] != 0;
  std::vector<Use> uses(parameters_.size());
  std::transform(results, results + uses.size(), uses.begin(), [](int64_t answer) { return static_cast<Use>(answer); });
  return uses;
}

// Whether the layout has all the parameters that are not frozen, and no others.
bool GradReducer::covers(const std::vector<Use>& uses) const {
  std::vector<bool> is_member(uses.size());
  for (const Bucket& bucket : layout_) {
    for (const Member& member : bucket.members) is_member[member.parameter] = true;
  }
  return std::ranges::equal(is_member, uses, [](bool is_in, Use use) { return is_in == (use != kFrozen); });
}

void GradReducer::agree_on_layout(const std::vector<Use>& uses) {
  layout_.clear();
  check_same_parameters(communicator_, names_, parameters_);

  const Tensor shared = communicator_.broadcast(tensor(arrivals_, kInt64), 0, kDataParallel);
  const int64_t* arrivals = shared.data_ptr<int64_t>();
  std::vector<size_t> order(parameters_.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t parameter) { return uses[parameter] == kFrozen; });
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(static_cast<uint64_t>(arrivals[i]), i); });

  // Buckets end at the same sizes as the hook's buckets. Parameters that rank 0 has not reached come last, so that they
  // delay no others.
  std::map<std::pair<Dtype, bool>, std::vector<size_t>> by_kind;
  int64_t bytes = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    const Tensor& parameter = parameters_[order[i]];
    by_kind[{parameter.scalar_type(), parameter.is_cuda()}].push_back(order[i]);
    bytes += parameter.numel() * static_cast<int64_t>(elementSize(parameter.scalar_type()));
    if (bytes < bucket_bytes_ && i + 1 < order.size()) continue;
    for (const auto& [kind, parameters] : std::exchange(by_kind, {})) add_bucket(parameters);
    bytes = 0;
  }
}

void GradReducer::add_bucket(const std::vector<size_t>& parameters) {
  const Tensor& first = parameters_[parameters.front()];
  const TensorOptions options =
      TensorOptions(wide(first.scalar_type())).device(communicator_.device_for(first.device(), kDataParallel));
  int64_t size = 0;
  for (const size_t parameter : parameters) size += parameters_[parameter].numel();

  Bucket bucket{empty({size}, options), empty({size}, options), {}};
  int64_t offset = 0;
  for (const size_t parameter : parameters) {
    const Tensor& shape = parameters_[parameter];
    const auto part_of = [&](const Tensor& flat) { return flat.narrow(0, offset, shape.numel()).view(shape.sizes()); };
    bucket.members.push_back(
        {parameter, part_of(bucket.own), part_of(bucket.sum), first.scalar_type(), first.is_cuda()});
    offset += shape.numel();
  }
  layout_.push_back(std::move(bucket));
}

void GradReducer::receive(const Bucket& bucket, const std::vector<Use>& uses) {
  bucket.sum.div_(communicator_.group().size());
  variable_list to, from;
  for (const Member& member : bucket.members) {
    if (uses[member.parameter] != kHasGrad) continue;
    const Tensor& parameter = parameters_[member.parameter];
    if (!parameter.grad().defined()) parameter.mutable_grad() = empty_like(parameter);
    to.push_back(parameter.grad());
    from.push_back(member.mean);
  }
  copy_each(to, from);
}

}  // namespace astern::distributed
