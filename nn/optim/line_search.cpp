// Algorithms 3.5 and 3.6 of Nocedal and Wright's Numerical Optimization, with LibTorch's constants and safeguards, so
// that the same points are tried.
#include "nn/optim/line_search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace astern::optim {
namespace {

constexpr double kEnoughFall = 1e-4;    // The least decrease, as a fraction of what the first slope predicts.
constexpr double kFlatEnough = 0.9;     // The steepest slope accepted, as a fraction of the first slope.
constexpr double kSmallestMove = 1e-9;  // Narrowing stops once no parameter moves this far across the bracket.
constexpr double kMargin = 0.1;         // The share of a bracket, at each end, in which a probe gains little.
constexpr int kMostRetries = 25;

// Where, from `low` to `high`, the cubic with the two probes' losses and slopes is lowest.
double interpolate(const Probe& a, const Probe& b, double low, double high) {
  const auto& [near, far] = std::minmax(a, b, [](const Probe& x, const Probe& y) { return x.distance < y.distance; });
  const double width = far.distance - near.distance;
  const double bend = near.slope + far.slope - 3 * (far.loss - near.loss) / width;
  const double root = std::sqrt(bend * bend - near.slope * far.slope);
  if (std::isnan(root)) return (low + high) / 2;
  const double lowest = far.distance - width * ((far.slope + root - bend) / (far.slope - near.slope + 2 * root));
  return std::min(std::max(lowest, low), high);
}

class Search {
 public:
  Search(FunctionRef<Probe(double)> probe_at, const Probe& start, double reach)
      : probe_at_(probe_at), start_(start), reach_(reach) {}

  // Probes at growing distances, until a probe is acceptable or the last two bracket an acceptable point.
  Probe widen(double distance) {
    Probe before = start_, latest = probe_at_(distance);
    for (; retries_ < kMostRetries; ++retries_) {
      if (is_too_high(latest) || (retries_ > 1 && latest.loss >= before.loss)) return narrow({before, latest});
      if (is_flat(latest)) return latest;
      if (latest.slope >= 0) return narrow({before, latest});
      const double nearest = latest.distance + 0.01 * (latest.distance - before.distance);
      distance = interpolate(before, latest, nearest, 10 * latest.distance);
      before = std::exchange(latest, probe_at_(distance));
    }
    return start_.loss <= latest.loss ? start_ : latest;
  }

 private:
  using Bracket = std::array<Probe, 2>;

  bool is_too_high(const Probe& probe) const {
    return probe.loss > start_.loss + kEnoughFall * probe.distance * start_.slope;
  }
  bool is_flat(const Probe& probe) const { return std::abs(probe.slope) <= -kFlatEnough * start_.slope; }
  static size_t lower_end(const Bracket& ends) { return ends[0].loss <= ends[1].loss ? 0 : 1; }

  Probe narrow(Bracket ends) {
    size_t lower = lower_end(ends);
    while (retries_++ < kMostRetries) {
      Probe probe = probe_at_(choose_within(ends));
      Probe &best = ends[lower], &other = ends[1 - lower];
      if (is_too_high(probe) || probe.loss >= best.loss) {
        other = std::move(probe);
        lower = lower_end(ends);
      } else if (is_flat(probe)) {
        return probe;
      } else {
        // The new best must slope down towards the other end.
        if (probe.slope * (other.distance - best.distance) >= 0) other = best;
        best = std::move(probe);
      }
      if (std::abs(ends[1].distance - ends[0].distance) * reach_ < kSmallestMove) break;
    }
    return ends[lower];
  }

  // Returns the minimum of the cubic. It is moved to the margin's inner edge if it lies at an end of the bracket, or
  // lies in the margin for the second time in a row.
  double choose_within(const Bracket& ends) {
    const auto [low, high] = std::minmax(ends[0].distance, ends[1].distance);
    const double distance = interpolate(ends[0], ends[1], low, high), margin = kMargin * (high - low);
    const bool is_in_margin = std::min(high - distance, distance - low) < margin;
    const bool must_move = is_in_margin && (was_in_margin_ || distance <= low || distance >= high);
    was_in_margin_ = is_in_margin && !must_move;
    if (!must_move) return distance;
    return high - distance < distance - low ? high - margin : low + margin;
  }

  FunctionRef<Probe(double)> probe_at_;
  const Probe& start_;
  double reach_;
  int retries_ = 0;
  bool was_in_margin_ = false;
};

}  // namespace

Probe search_strong_wolfe(FunctionRef<Probe(double)> probe_at, const Probe& start, double first_distance,
                          double reach) {
  return Search(probe_at, start, reach).widen(first_distance);
}

}  // namespace astern::optim
