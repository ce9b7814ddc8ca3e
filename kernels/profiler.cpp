#include "astern/kernels/profiler.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "core/check.h"
#include "core/descriptor.h"
#include "core/fork.h"
#include "kernels/profiling.h"

namespace astern {
namespace kernels {

using Clock = std::chrono::steady_clock;

/// How one launch has used the CPU's threads.
struct Sharing {
  int64_t threads = 1;   // In its widest parallel loop.
  int64_t barriers = 0;  // One at the end of each parallel loop.
};

class Profile {
 public:
  void add(const Summary& kernel, Sharing sharing, Clock::time_point start, Clock::time_point end) {
    const auto row = rows_.try_emplace({kernel.name, kernel.bytes, kernel.flops}).first;
    const double duration = microseconds(end - start);
    ++row->second.calls;
    row->second.microseconds += duration;
    if (events_.size() < kMostEvents)
      events_.push_back({&row->first, gettid(), microseconds(start - start_), duration, sharing});
  }

  std::string table() const {
    std::vector<const Rows::value_type*> order;
    Total all;
    double all_bytes = 0, all_flops = 0;
    for (const auto& row : rows_) {
      const auto& [kernel, total] = *order.emplace_back(&row);
      all = {all.calls + total.calls, all.microseconds + total.microseconds};
      all_bytes += std::get<kBytes>(kernel) * total.calls;
      all_flops += std::get<kFlops>(kernel) * total.calls;
    }
    std::ranges::sort(order, std::greater(), [](const auto* row) { return row->second.microseconds; });

    std::string text = fmt::format("{:>8} {:>10} {:>6} {:>14} {:>8} {:>8}  kernel\n", "calls", "time (ms)", "share",
                                   "bytes", "GB/s", "GFLOP/s");
    const auto add_line = [&](std::string_view name, Total total, double bytes, double flops) {
      const double nanoseconds = std::max(1.0, total.microseconds * 1e3);
      text += fmt::format("{:8.0f} {:10.3f} {:5.1f}% {:14.0f} {:8.1f} {:8.1f}  {}\n", total.calls,
                          total.microseconds / 1e3, 100 * total.microseconds / std::max(1e-3, all.microseconds), bytes,
                          bytes / nanoseconds, flops / nanoseconds, name);
    };
    for (const auto* row : order) {
      const auto& [name, bytes, flops] = row->first;
      add_line(name, row->second, bytes * row->second.calls, flops * row->second.calls);
    }
    add_line("all", all, all_bytes, all_flops);
    return text;
  }

  // The names are the library's own, and hold nothing that JSON would have to escape.
  std::string chrome_trace() const {
    std::string text = R"({"traceEvents":[)";
    const pid_t process = getpid();
    for (const auto& [kernel, thread, start, duration, sharing] : events_) {
      const auto& [name, bytes, flops] = *kernel;
      text += fmt::format(
          "\n"
          R"({{"name":"{}","cat":"kernel","ph":"X","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)"
          R"("args":{{"bytes":{:.0f},"flops":{:.0f},"threads":{},"barriers":{}}}}},)",
          name, process, thread, start, duration, bytes, flops, sharing.threads, sharing.barriers);
    }
    if (!events_.empty()) text.pop_back();
    return text + "\n]}\n";
  }

 private:
  static constexpr size_t kMostEvents = 1'000'000;
  static constexpr size_t kBytes = 1, kFlops = 2;

  using KernelKey = std::tuple<std::string, double, double>;  // The name, bytes and flops of a `Summary`.
  struct Total {
    double calls = 0, microseconds = 0;
  };
  using Rows = std::map<KernelKey, Total>;
  struct Event {
    const KernelKey* kernel;
    pid_t thread;
    double start, duration;
    Sharing sharing;
  };

  static double microseconds(Clock::duration time) { return std::chrono::duration<double, std::micro>(time).count(); }

  Clock::time_point start_ = Clock::now();
  Rows rows_;
  std::vector<Event> events_;
};

namespace {

struct ActiveProfiles {
  ActiveProfiles() { hold_across_fork(mutex); }

  std::mutex mutex;  // Guards the profiles' contents too.
  std::vector<Profile*> profiles;
};

ActiveProfiles& active() {
  static ActiveProfiles& instance = *new ActiveProfiles;
  return instance;
}

thread_local Sharing current_sharing;

}  // namespace

void note_parallel_loop(int64_t threads) {
  current_sharing = {std::max(current_sharing.threads, threads), current_sharing.barriers + 1};
}

void launch_and_record(FunctionRef<void()> launch, FunctionRef<Summary()> summary) {
  current_sharing = {};
  const Clock::time_point start = Clock::now();
  launch();
  const Clock::time_point end = Clock::now();
  const Summary kernel = summary();
  const std::lock_guard lock(active().mutex);
  for (Profile* profile : active().profiles) profile->add(kernel, current_sharing, start, end);
}

}  // namespace kernels

using kernels::active;

Profiler::Profiler() : profile_(std::make_unique<kernels::Profile>()) {
  const std::lock_guard lock(active().mutex);
  active().profiles.push_back(profile_.get());
  ++kernels::num_profilers;
}

Profiler::~Profiler() {
  const std::lock_guard lock(active().mutex);
  std::erase(active().profiles, profile_.get());
  --kernels::num_profilers;
}

std::string Profiler::table() const {
  const std::lock_guard lock(active().mutex);
  return profile_->table();
}

void Profiler::write_chrome_trace(const std::string& path) const {
  std::unique_lock lock(active().mutex);
  const std::string text = profile_->chrome_trace();
  lock.unlock();
  try {
    const Descriptor file(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
    checked(file.number());
    file.write(text);
  } catch (const std::system_error& error) {
    fail("write_chrome_trace: cannot write {}: {}", path, error.code().message());
  }
}

}  // namespace astern
