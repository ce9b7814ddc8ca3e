#include "core/log.h"

#include <pthread.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "core/check.h"
#include "core/environment.h"
#include "core/printable.h"

namespace astern {
namespace {

using logging::kChannelNames;

class Output {
 public:
  Output() { stderr_.set_pattern("%v"); }

  // `fork` cannot wait for the mutex, since a sink may need the locks that it has taken already.
  void start_afresh_in_child() { new (&mutex_) std::recursive_mutex; }

  void set_sink(LogSink sink) {
    const std::lock_guard lock(mutex_);
    sink_ = sink ? std::make_shared<LogSink>(std::move(sink)) : nullptr;
  }

  void write(LogLevel level, std::string_view channel, std::string_view line) {
    const std::lock_guard lock(mutex_);
    if (const std::shared_ptr<LogSink> sink = sink_) {
      (*sink)(level, channel, line);
    } else if (level == LogLevel::kWarning) {
      stderr_.warn(fmt::format("[astern {}] warning: {}", channel, line));
    } else {
      stderr_.info(fmt::format("[astern {}] {}", channel, line));
    }
  }

 private:
  std::recursive_mutex mutex_;  // A sink may itself use the library.
  std::shared_ptr<LogSink> sink_;
  spdlog::logger stderr_{"astern", std::make_shared<spdlog::sinks::stderr_sink_st>()};
};

Output& output() {
  static Output& instance = *new Output;
  return instance;
}

[[maybe_unused]] const int kWatchesFork =
    (output(), pthread_atfork(nullptr, nullptr, [] { output().start_afresh_in_child(); }));

struct Selection {
  unsigned mask = 0;
  std::string complaint;
};

Selection parse_channels(std::string_view list) {
  Selection selection;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find_first_of(",; \t"));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    const std::string name = environment::normalized(item);
    if (const auto* known = std::ranges::find(kChannelNames, name); known != kChannelNames.end()) {
      selection.mask |= 1U << (known - kChannelNames.begin());
    } else if (name == "all") {
      selection.mask = ~0U;
    } else if (!name.empty()) {
      selection.complaint = fmt::format("no channel is named \"{}\"; use cache, hooks, graph, kernels or all", name);
    }
  }
  return selection;
}

constexpr unsigned kUnread = 1U << kChannelNames.size();
std::atomic<unsigned> channel_mask = kUnread;

unsigned read_environment() {
  const char* list = std::getenv("ASTERN_LOG");
  const Selection selection = parse_channels(list != nullptr ? list : "");
  unsigned expected = kUnread;
  if (channel_mask.compare_exchange_strong(expected, selection.mask) && !selection.complaint.empty()) {
    logging::warn_of_setting("ASTERN_LOG: " + selection.complaint);
  }
  return channel_mask;
}

}  // namespace

void set_log_sink(LogSink sink) { output().set_sink(std::move(sink)); }

void set_log_channels(std::string_view channels) {
  const Selection selection = parse_channels(channels);
  if (!selection.complaint.empty()) fail("set_log_channels: {}", selection.complaint);
  channel_mask = selection.mask;
}

void log_warning(std::string_view channel, std::string_view line) {
  output().write(LogLevel::kWarning, channel, printable(line));
}

namespace logging {

bool enabled(Channel channel) {
  unsigned mask = channel_mask.load(std::memory_order_relaxed);
  if (mask == kUnread) mask = read_environment();
  return (mask >> static_cast<unsigned>(channel) & 1) != 0;
}

void info(Channel channel, std::string_view line) {
  if (enabled(channel)) output().write(LogLevel::kInfo, name_of(channel), printable(line));
}

void write_lines(LogLevel level, Channel channel, std::string_view lines) {
  std::string text;
  for (size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1)) {
    text.append(printable(lines.substr(0, end))).push_back('\n');
  }
  output().write(level, name_of(channel), text + printable(lines));
}

}  // namespace logging
}  // namespace astern
