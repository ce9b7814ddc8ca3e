// Each channel is a logger of spdlog's, whose level says whether it is on. All share one sink. They stay out of
// spdlog's registry, which belongs to the application, and is destroyed at exit.
#include "core/log.h"

#include <pthread.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink-inl.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "core/check.h"
#include "core/environment.h"
#include "core/printable.h"

namespace astern {
namespace {

using logging::Channel;
using logging::kChannelNames;

std::string_view as_view(spdlog::string_view_t text) { return {text.data(), text.size()}; }

// Passes each line to the application's sink, or else to stderr. The mutex is recursive, since that sink may itself use
// the library.
class ForwardingSink final : public spdlog::sinks::base_sink<std::recursive_mutex> {
 public:
  ForwardingSink() {
    information_.set_pattern("[astern %n] %v");
    warnings_.set_pattern("[astern %n] %l: %v");
  }

  void set_application_sink(LogSink sink) {
    const std::lock_guard lock(mutex_);
    application_ = sink ? std::make_shared<LogSink>(std::move(sink)) : nullptr;
  }

  // Replaces the mutex in a forked child, where it may be held. `fork` cannot wait for it instead, since the
  // application's sink may need the locks that `fork` has taken already.
  void start_afresh_in_child() { new (&mutex_) std::recursive_mutex; }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const bool is_warning = message.level >= spdlog::level::warn;
    if (const std::shared_ptr<LogSink> sink = application_) {  // A copy, since the sink may replace itself.
      (*sink)(is_warning ? LogLevel::kWarning : LogLevel::kInfo, as_view(message.logger_name),
              as_view(message.payload));
    } else {
      (is_warning ? warnings_ : information_).log(message);
    }
  }
  void flush_() override {}

  std::shared_ptr<LogSink> application_;
  spdlog::sinks::stderr_sink_st information_, warnings_;
};

const std::shared_ptr<ForwardingSink>& shared_sink() {
  static const auto& instance = *new auto(std::make_shared<ForwardingSink>());
  return instance;
}

[[maybe_unused]] const int kWatchesFork =
    (shared_sink(), pthread_atfork(nullptr, nullptr, [] { shared_sink()->start_afresh_in_child(); }));

spdlog::logger make_logger(std::string_view channel) {
  spdlog::logger logger(std::string(channel), shared_sink());
  logger.set_level(spdlog::level::warn);
  // spdlog calls this while it handles an exception from the sink, which may be meant to stop the program.
  logger.set_error_handler([](const std::string& /*what*/) { throw; });
  return logger;
}

void write(spdlog::logger& logger, LogLevel level, std::string_view text) {
  logger.log(level == LogLevel::kWarning ? spdlog::level::warn : spdlog::level::info,
             spdlog::string_view_t(text.data(), text.size()));
}

struct ChannelList {
  std::array<bool, kChannelNames.size()> is_on = {};
  std::string error;
};

ChannelList parse_channels(std::string_view text) {
  ChannelList list;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find_first_of(",; \t"));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    const std::string name = environment::normalized(item);
    if (const auto* known = std::ranges::find(kChannelNames, name); known != kChannelNames.end()) {
      list.is_on[known - kChannelNames.begin()] = true;
    } else if (name == "all") {
      list.is_on.fill(true);
    } else if (!name.empty()) {
      list.error = fmt::format("no channel is named \"{}\"; use cache, hooks, graph, kernels or all", name);
    }
  }
  return list;
}

class Loggers {
 public:
  static Loggers& get() {
    static Loggers& instance = *new Loggers;
    // The constructor cannot give this warning, since the sink may use the library and so call this function again.
    if (instance.has_unreported_error_ && instance.has_unreported_error_.exchange(false)) {
      logging::warn_of_setting("ASTERN_LOG: " + instance.from_environment_.error);
    }
    return instance;
  }

  spdlog::logger& operator[](Channel channel) { return loggers_[static_cast<size_t>(channel)]; }

  void set_levels(const ChannelList& list) {
    for (size_t i = 0; i < loggers_.size(); ++i) {
      loggers_[i].set_level(list.is_on[i] ? spdlog::level::info : spdlog::level::warn);
    }
  }

 private:
  Loggers() {
    for (const std::string_view name : kChannelNames) loggers_.push_back(make_logger(name));
    set_levels(from_environment_);
  }

  std::vector<spdlog::logger> loggers_;
  const ChannelList from_environment_ = parse_channels(environment::read("ASTERN_LOG"));
  std::atomic<bool> has_unreported_error_ = !from_environment_.error.empty();
};

}  // namespace

void set_log_sink(LogSink sink) { shared_sink()->set_application_sink(std::move(sink)); }

void set_log_channels(std::string_view channels) {
  const ChannelList list = parse_channels(channels);
  if (!list.error.empty()) fail("set_log_channels: {}", list.error);
  Loggers::get().set_levels(list);
}

void log_warning(std::string_view channel, std::string_view line) {
  spdlog::logger logger = make_logger(channel);
  write(logger, LogLevel::kWarning, printable(line));
}

namespace logging {

bool enabled(Channel channel) { return Loggers::get()[channel].should_log(spdlog::level::info); }

void info(Channel channel, std::string_view line) {
  if (enabled(channel)) write(Loggers::get()[channel], LogLevel::kInfo, printable(line));
}

void write_lines(LogLevel level, Channel channel, std::string_view lines) {
  std::string text;
  for (size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1)) {
    text.append(printable(lines.substr(0, end))).push_back('\n');
  }
  write(Loggers::get()[channel], level, text + printable(lines));
}

}  // namespace logging
}  // namespace astern
