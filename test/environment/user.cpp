// A program that says nothing of compiling, for `check` to run under each variable. Its argument picks what it does.
#include <astern/astern.h>

#include <iostream>
#include <optional>
#include <string_view>
#include <thread>

namespace {

double scale = 1;

void run(std::string_view what) {
  if (what == "count_threads") {
    std::cout << astern::get_num_threads() << '\n';
    return;
  }
  std::optional<astern::CompiledAutograd> compiled;
  std::optional<astern::EagerAutograd> eager;
  if (what == "compiled_guard") compiled.emplace();
  if (what == "eager_guard") eager.emplace();

  const astern::Tensor x = astern::full({}, 3.0, astern::requires_grad());
  x.register_hook(astern::traced([](const astern::Tensor& grad) { return grad * scale; }));
  float gradient = 0;
  const auto pass = [&] {
    gradient += astern::autograd::grad({x * x}, {x}, {}, {}, /*create_graph=*/what == "create_graph")[0].item<float>();
  };
  pass();
  if (what == "change_global") scale = 2;
  if (what == "thread") {
    std::thread(pass).join();
  } else {
    pass();
  }

  const astern::cache::Stats stats = astern::cache::stats();
  std::cout << "gradient " << gradient << ", hits " << stats.hits << ", misses " << stats.misses << ", fallbacks "
            << stats.fallbacks << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(argc > 1 ? argv[1] : "");
  } catch (const astern::Error& error) {
    std::cout << "error: " << error.what() << '\n';
  }
}
