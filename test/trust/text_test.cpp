// A user's text stays text wherever the library writes it.
#include <nlohmann/json.hpp>

#include "core/printable.h"
#include "test/support/autograd.h"
#include "test/support/folder.h"

namespace astern::test {
namespace {

const std::string kHostile =
    "x\"]; evil [label=\"\\\n[astern cache] hit #9 {} %s <b>&lt;\r\x1b[2J\u202e*/ \u00e9" + std::string(1, '\0') + "z";

bool is_one_plain_line(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char c) { return c < ' '; }) &&
         text.find("\u202e") == std::string::npos;
}

// What Graphviz would take for syntax.
std::string outside_strings(std::string_view dot) {
  std::string syntax;
  bool is_in_string = false;
  for (size_t i = 0; i < dot.size(); ++i) {
    if (dot[i] == '"') is_in_string = !is_in_string;
    if (!is_in_string) syntax += dot[i];
    if (is_in_string && dot[i] == '\\') ++i;
  }
  return syntax;
}

// A module, a parameter, a buffer, two hooks and a compiled function with that name. It misses twice.
struct Named {
  explicit Named(const std::string& name) {
    weight = model->register_module(name, std::make_shared<nn::Module>())->register_parameter(name, ones({2}));
    weight.register_hook([](In) {}, name);
    weight.register_hook(traced([](In grad) { return grad * grad.sum().item(); }), name);
    const auto step = compile([&](In x) { (x * weight).sum().backward(); }, {.name = name, .frozen = true});
    step(ones({2}));
    const CompiledAutograd compiled({.name = name});
    for (const int64_t rows : {3, 4}) (ones({rows, 2}) * weight).sum().backward();
  }

  std::shared_ptr<nn::Module> model = std::make_shared<nn::Module>();
  Tensor weight;
};

TEST_CASE("printable escapes controls and broken UTF-8, and nothing else") {
  CHECK(printable("caf\u00e9 \u4e2d \U0001f600 \\ \"") == "caf\u00e9 \u4e2d \U0001f600 \\ \"");
  CHECK(printable("a\n\x7f\u0085") == R"(a\x0a\x7f\xc2\x85)");
  CHECK(printable("\xff \xc3 \xc0\x80 \xed\xa0\x80 \xe4\xb8") == R"(\xff \xc3 \xc0\x80 \xed\xa0\x80 \xe4\xb8)");
  CHECK(printable(printable(kHostile)) == printable(kHostile));
}

TEST_CASE("a name cannot start a line in the log, or reach the terminal") {
  std::vector<std::string> lines;
  set_log_sink([&](LogLevel, std::string_view, std::string_view line) { lines.emplace_back(line); });
  set_log_channels("cache,hooks,kernels");
  const Named named(kHostile + "\xff");
  set_log_channels("");
  set_log_sink(nullptr);
  lines.push_back(cache::last_miss());

  CHECK(std::ranges::all_of(lines, is_one_plain_line));
  for (const char* kind : {"miss #", "lifted ", "cannot be traced"}) {
    const auto shows_name = [&](const std::string& line) {
      return line.find(kind) != std::string::npos && line.find(printable(kHostile) + "\\xff") != std::string::npos;
    };
    CHECK(std::ranges::any_of(lines, shows_name));
  }
}

TEST_CASE("a name changes only labels in a drawing or a listing") {
  const LogCapture quiet;
  const Named plain("plain");
  const std::shared_ptr<const Program> expected = last_program();
  cache::clear();
  const Named hostile(kHostile);
  const std::string dot = last_program()->to_dot();

  CHECK_CONTAINS(dot, "evil");
  CHECK(outside_strings(dot) == outside_strings(expected->to_dot()));
  CHECK(dot.find("&lt;") == std::string::npos);
  CHECK(std::ranges::count(last_program()->to_string(), '\n') == std::ranges::count(expected->to_string(), '\n'));
}

TEST_CASE_METHOD(Folder, "a name comes back whole from JSON, and is not in a profile") {
  const LogCapture quiet;
  const Profiler profiler;
  const Named saved(kHostile);
  save(saved.model, path);
  CHECK(safetensors::load_file(path).contains(kHostile + "." + kHostile));

  profiler.write_chrome_trace(path);
  CHECK_FALSE(nlohmann::json::parse(bytes_of(path)).at("traceEvents").empty());
  CHECK(bytes_of(path).find("evil") == std::string::npos);
}

}  // namespace
}  // namespace astern::test
