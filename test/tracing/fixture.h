#pragma once

#include <string>
#include <string_view>

#include "astern/astern.h"
#include "test/support/autograd.h"

namespace astern::test {

/// For the length of a test: an empty cache, compiled backward that may not fall back, and a record of the log.
class Compiled {
 public:
  Compiled() {
    cache::clear();
    set_log_channels("cache,hooks");
    set_log_sink([this](LogLevel level, std::string_view, std::string_view line) {
      (level == LogLevel::kWarning ? warnings : log).append(line).append("\n");
    });
  }
  Compiled(const Compiled&) = delete;
  Compiled& operator=(const Compiled&) = delete;
  ~Compiled() {
    set_log_sink(nullptr);
    set_log_channels("");
  }

  std::string log, warnings;

 private:
  CompiledAutograd guard_{{.strict = true}};
};

inline int64_t count_of(const std::string& text, std::string_view part) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace astern::test

#define CHECK_STATS(expected_hits, expected_misses)              \
  do {                                                           \
    CHECK(::astern::cache::stats().hits == (expected_hits));     \
    CHECK(::astern::cache::stats().misses == (expected_misses)); \
  } while (false)
