#include "test/support/backends.h"

#include <string>

#include "astern/astern.h"
#include "test/support/catch.h"

namespace astern::test {
namespace {

// Running eagerly gives right answers too, so only the log shows that the library's own code was not compiled.
bool is_unexpected(std::string_view warning) {
  const auto has = [&](std::string_view part) { return warning.find(part) != std::string_view::npos; };
  if (has("running eagerly")) return !has("create_graph") && !has("anomaly mode") && !has("during the pass");
  return has("as an ordinary call") && !has("CppNode");
}

void run_compiled(const char* name, std::shared_ptr<Compiler> compiler, const std::function<void()>& body) {
  INFO("backward is " << name);
  struct Watch {
    Watch() {
      set_log_sink([this](LogLevel, std::string_view, std::string_view line) {
        if (is_unexpected(line)) warnings += line;
      });
    }
    ~Watch() { set_log_sink(nullptr); }
    std::string warnings;
  } watch;
  const CompiledAutograd compiled({.compiler = std::move(compiler), .on_miss = OnMiss::kAlwaysCompile});
  body();
  CHECK(watch.warnings == "");
}

}  // namespace

void on_every_backend(const std::function<void()>& body) {
  {
    INFO("backward is eager");
    const EagerAutograd eager;
    body();
  }
  cache::clear();
  run_compiled("compiled on the reference back end", reference_compiler(), body);
  run_compiled("compiled natively, with a cold cache", native_compiler(), body);
  run_compiled("compiled natively, with a warm cache", native_compiler(), body);
}

}  // namespace astern::test
