// The allocator, scalars, devices, settings and the log.
#include <cmath>
#include <cstdlib>
#include <string>
#include <vector>

#include "astern/core/device.h"
#include "astern/core/log.h"
#include "astern/core/memory.h"
#include "astern/core/threads.h"
#include "core/allocator.h"
#include "core/check.h"
#include "core/environment.h"
#include "core/log.h"
#include "test/support/catch.h"

namespace astern {
namespace {

using Lines = std::vector<std::string>;

struct CapturedLog {
  CapturedLog() {
    set_log_sink([this](LogLevel level, std::string_view channel, std::string_view line) {
      lines.push_back(fmt::format("{}{}: {}", channel, level == LogLevel::kWarning ? "!" : "", line));
    });
  }
  ~CapturedLog() {
    set_log_sink(nullptr);
    set_log_channels("");
  }

  Lines lines;
};

TEST_CASE("Memory statistics count the bytes asked for, and remember the peak") {
  memory::reset_peak();
  const memory::Stats before = memory::stats();
  const memory::Block kept(100), empty(0);
  {
    memory::Block first(1000);
    const memory::Block moved = std::move(first);
  }
  CHECK(empty.data() == nullptr);
  CHECK(memory::stats().allocations == before.allocations + 2);
  CHECK(memory::stats().live_bytes == before.live_bytes + 100);
  CHECK(memory::stats().peak_bytes == before.live_bytes + 1100);
  memory::reset_peak();
  CHECK(memory::stats().peak_bytes == before.live_bytes + 100);
}

TEST_CASE("A freed block is aligned and serves the next request of its size") {
  const int64_t bytes = GENERATE(1, 64, 65, 1024, 1025, 100'000, 3 << 20);
  void* freed = memory::Block(bytes).data();
  const memory::Block again(bytes), another(bytes);
#ifdef __SANITIZE_ADDRESS__  // Which must see a use of the old one.
  CHECK(again.data() != freed);
#else
  CHECK(again.data() == freed);
#endif
  CHECK(another.data() != freed);
  CHECK(reinterpret_cast<uintptr_t>(freed) % memory::kAlignment == 0);
}

TEST_CASE("An impossible allocation throws, and changes no count") {
  const memory::Stats before = memory::stats();
  CHECK_ERROR(memory::Block(int64_t{1} << 48), "out of memory");
  CHECK_ERROR(memory::Block(INT64_MAX), "out of memory");
  CHECK(memory::stats().live_bytes == before.live_bytes);
  CHECK(memory::stats().allocations == before.allocations);
}

TEST_CASE("A scalar keeps its kind, and converts towards zero") {
  CHECK(Scalar(true).type() == kBool);
  CHECK(Scalar(uint8_t{1}).type() == kInt64);
  CHECK(Scalar(1.0F).type() == kFloat64);
  CHECK(Scalar(-2.9).toInt() == -2);
  CHECK(Scalar(INT64_MAX).toLong() == INT64_MAX);
  CHECK(Scalar(-1).toByte() == 255);
  CHECK(Scalar(255.5).toByte() == 255);
  CHECK(Scalar(2147483647.5).toInt() == INT32_MAX);
  CHECK(std::isinf(Scalar(INFINITY).toFloat()));
  CHECK((-Scalar(3)).toLong() == -3);
}

TEST_CASE("A scalar that does not fit its new type throws") {
  CHECK_ERROR(Scalar(256).toByte(), "the value 256 cannot be converted to uint8 without overflow");
  CHECK_ERROR(Scalar(-1.0).toByte(), "overflow");
  CHECK_ERROR(Scalar(int64_t{1} << 31).toInt(), "int32");
  for (const double value : {0x1p31, -0x1p31 - 0.5, double{NAN}, double{INFINITY}})
    CHECK_ERROR(Scalar(value).toInt(), "int32");
  CHECK_ERROR(Scalar(0x1p63).toLong(), "int64");
  CHECK_ERROR(Scalar(NAN).toLong(), "int64");
  CHECK_ERROR(Scalar(1e39).toFloat(), "float32");
  CHECK_ERROR(-Scalar(true), "a bool cannot be negated");
}

TEST_CASE("A device is read from its name, and nothing else is") {
  CHECK(Device("cpu") == Device(kCPU));
  CHECK(Device("cuda:1") == Device(kCUDA, 1));
  CHECK(Device(kCUDA, 3).str() == "cuda:3");
  CHECK_FALSE(Device("cuda").has_index());
  for (const char* name : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:999", "cudax"}) {
    CHECK_ERROR(Device(name), "is not a device");
  }
}

TEST_CASE("Settings refuse values that make no sense") {
  CHECK_ERROR(set_num_threads(0), "set_num_threads: expected 1 to");
  CHECK_ERROR(set_default_dtype(kInt64), "floating-point, not int64");
  CHECK(get_default_dtype() == kFloat32);
}

TEST_CASE("The sink gets warnings, and the lines of the channels that are on") {
  const CapturedLog log;
  set_log_channels("cache, graph");
  logging::info(logging::Channel::kCache, "one");
  logging::info(logging::Channel::kHooks, "hidden");
  logging::warn(logging::Channel::kHooks, "two");
  set_log_channels("all");
  logging::info(logging::Channel::kKernels, "three");
  set_log_channels("");
  logging::info(logging::Channel::kCache, "hidden");
  CHECK(log.lines == Lines{"cache: one", "hooks!: two", "kernels: three"});
}

TEST_CASE("A sink may log, replace itself, or throw") {
  const CapturedLog log;
  Lines lines;
  set_log_sink([&](LogLevel, std::string_view channel, std::string_view line) {
    lines.emplace_back(line);
    if (channel == "mine") return;
    log_warning("mine", "{} inner");
    set_log_sink([](LogLevel, std::string_view, std::string_view last) { throw Error(std::string(last)); });
    lines.emplace_back("end");
  });
  logging::warn(logging::Channel::kCache, "outer");
  CHECK(lines == Lines{"outer", "{} inner", "end"});
  CHECK_ERROR(logging::warn(logging::Channel::kCache, "fatal"), "fatal");
}

TEST_CASE("An unknown log channel throws, and leaves the others as they were") {
  const CapturedLog log;
  set_log_channels("hooks");
  CHECK_ERROR(set_log_channels("cache,cash"), "no channel is named \"cash\"");
  CHECK(logging::enabled(logging::Channel::kHooks));
  CHECK_FALSE(logging::enabled(logging::Channel::kCache));
}

TEST_CASE("A senseless environment variable is ignored with a warning") {
  constexpr const char* kName = "ASTERN_TEST_SETTING";
  const CapturedLog log;
  setenv(kName, "1", 1);
  CHECK(environment::flag(kName));
  CHECK(environment::count(kName, 8) == 1);
  CHECK(log.lines.empty());

  setenv(kName, "9", 1);
  CHECK_FALSE(environment::flag(kName));
  CHECK_FALSE(environment::count(kName, 8));
  unsetenv(kName);
  REQUIRE(log.lines.size() == 2);
  CHECK(log.lines[1] == "settings!: ASTERN_TEST_SETTING is \"9\", which is ignored; use a number from 1 to 8");
}

TEST_CASE("A flag or a number may be written as people write them") {
  constexpr const char* kName = "ASTERN_TEST_SETTING";
  const CapturedLog log;
  const auto [before, after] =
      GENERATE(table<std::string, std::string>({{"", ""}, {" ", "\t "}, {"\"", "\"\r"}, {"' ", "'\n"}}));
  const auto set = [&, before = before, after = after](const char* value) {
    setenv(kName, (before + value + after).c_str(), 1);
  };
  for (const char* word : {"1", "true", "True", "ON", "on", "yes", "Y"}) {
    set(word);
    CHECK(environment::flag(kName));
  }
  for (const char* word : {"", "0", "false", "FALSE", "Off", "no", "N"}) {
    set(word);
    CHECK_FALSE(environment::flag(kName));
  }
  set("4");
  CHECK(environment::count(kName, 8) == 4);
  set("4 , 2");
  CHECK(environment::first_count(kName, 8) == 4);
  unsetenv(kName);
  CHECK(log.lines.empty());
}

TEST_CASE("Log channels may be in any case, with spaces and quotes") {
  const CapturedLog log;
  set_log_channels(GENERATE("Cache, Hooks", "\" HOOKS ;cache\"\r", "'cache'\t'hooks'"));
  CHECK((logging::enabled(logging::Channel::kCache) && logging::enabled(logging::Channel::kHooks)));
  CHECK_FALSE(logging::enabled(logging::Channel::kGraph));
  set_log_channels("ALL ");
  CHECK(logging::enabled(logging::Channel::kGraph));
}

}  // namespace
}  // namespace astern
