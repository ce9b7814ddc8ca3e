// Each allocation, generated kernel and disk write of a training step fails in turn. Each trial has a process of its
// own, which starts with no code.
#include <map>

#include "test/support/autograd.h"
#include "test/support/folder.h"
#include "test/trust/child.h"
#include "test/trust/seams.h"

namespace astern::test {
namespace {

enum class Mode : uint8_t { kEager, kBackward, kStep };
enum Outcome : uint8_t { kNothingFailed = 10, kThrew, kCarriedOn };

class Training {
 public:
  explicit Training(Mode mode) {
    if (mode == Mode::kBackward) compiled_.emplace();
    if (mode == Mode::kStep) step = compile(step, {.frozen = true});
    weights_[0].register_hook([](In grad) { return grad * 0.5; });
    weights_[1].register_hook(traced([](In grad) { return grad * 2; }));
  }

  void save(const std::string& path) const { astern::save(weights_, path); }

  bool matches(const Training& other) const {
    return std::ranges::equal(weights_, other.weights_, [](In a, In b) { return difference(a, b, 1e-12).empty(); });
  }

  std::function<void()> step = [this] {
    optimizer_.zero_grad();
    linear(input_, weights_[0], weights_[1]).tanh().square().sum().backward();
    optimizer_.step();
  };

 private:
  Tensor input_ = reals({{1, 2}, {-1, 0.5}});
  variable_list weights_{leaf({{0.1, -0.2}, {0.3, 0.4}}), leaf({0.5, -0.5})};
  optim::Adam optimizer_{weights_, 0.1};
  std::optional<CompiledAutograd> compiled_;
};

void expect(bool condition, const char* otherwise) {
  if (!condition) throw std::logic_error(otherwise);
}

int64_t count_entries(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

// A step either happens or does not, so the run must end level with one that had one step more or fewer.
bool is_level_with_whole_steps(Training& training, int least, int most) {
  const EagerAutograd eager;
  Training undisturbed(Mode::kEager);
  for (int steps = 1; steps <= most; ++steps) {
    undisturbed.step();
    if (steps >= least && training.matches(undisturbed)) return true;
  }
  return false;
}

Outcome try_once(Seam seam, Mode mode, int steps_before, int64_t calls, const std::string& root) {
  const LogCapture quiet;
  const int64_t open_files = count_entries("/proc/self/fd");
  const std::string file = root + "/saved/weights";
  bool has_thrown = false, has_failed = false;
  {
    Training training(mode);
    for (int i = 0; i < steps_before; ++i) training.step();
    if (seam == Seam::kDiskWrite) save(variable_list{}, file);
    fail_after(seam, calls);
    try {
      training.step();
      if (seam == Seam::kDiskWrite) training.save(file);
    } catch (const Error&) {
      has_thrown = true;
    }
    has_failed = stop_failing();
    expect(has_failed || !has_thrown, "it threw with no cause");
    for (int i = 0; i < 2; ++i) training.step();
    expect(is_level_with_whole_steps(training, steps_before + (has_thrown ? 2 : 3), steps_before + 3),
           "later steps are wrong");
  }
  if (variable_list saved; seam == Seam::kDiskWrite) {
    load(saved, file);
    expect(saved.size() == (has_thrown ? 0 : 2) && count_entries(root + "/saved") == 1,
           "the saved file is wrong, or not alone");
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root))
      expect(entry.path().extension() != ".draft", "a draft is left");
  }
  cache::clear();
  expect(memory::stats().live_bytes == 0, "memory has leaked");
  expect(count_entries("/proc/self/fd") == open_files, "a file is still open");
  return !has_failed ? kNothingFailed : has_thrown ? kThrew : kCarriedOn;
}

// Returns how many trials had each outcome.
std::map<int, int> try_each(Seam seam, Mode mode, int steps_before) {
  const Folder shared;
  std::map<int, int> outcomes;
  for (int64_t calls = 0; outcomes[kNothingFailed] == 0; ++calls) {
    const Folder own;
    fs::create_directory(own.root + "/saved");
    const int outcome = in_child([&] {
      setenv("ASTERN_CACHE_DIR", ((seam == Seam::kAllocation ? shared.root : own.root) + "/kernels").c_str(), 1);
      return try_once(seam, mode, steps_before, calls, own.root);
    });
    CAPTURE(mode, steps_before, calls);
    REQUIRE((outcome == kNothingFailed || outcome == kThrew || outcome == kCarriedOn));
    ++outcomes[outcome];
  }
  return outcomes;
}

TEST_CASE("a step survives the failure of any one allocation") {
  const Mode mode = GENERATE(Mode::kEager, Mode::kBackward, Mode::kStep);
  std::map<int, int> outcomes = try_each(Seam::kAllocation, mode, GENERATE(0, 2));
  CHECK(outcomes[kThrew] + (mode == Mode::kStep ? outcomes[kCarriedOn] : 0) >= 3);  // A tape goes on op by op.
}

TEST_CASE("a step survives the failure to generate any one kernel") {
  CHECK(try_each(Seam::kCodeGeneration, GENERATE(Mode::kEager, Mode::kBackward, Mode::kStep), 0)[kThrew] >= 6);
}

TEST_CASE("a failure while values are checked is not blamed on them") {
  const int outcome = in_child([] {
    const Tensor labels = tensor({1, 0}), x = reals({0.25, 0.5});
    for (int64_t calls = 0;; ++calls) {
      fail_after(Seam::kAllocation, calls);
      try {
        x.index_select(0, labels), binary_cross_entropy(x, x), multinomial(x, 1), normal(x, x);
      } catch (const Error& error) {
        expect(std::string_view(error.what()).starts_with("out of memory"), error.what());
      }
      if (!stop_failing()) return calls > 4 ? kThrew : kNothingFailed;
    }
  });
  CHECK(outcome == kThrew);
}

TEST_CASE("a full disk costs the kernel cache nothing but a warning, and a save nothing but an error") {
  std::map<int, int> outcomes = try_each(Seam::kDiskWrite, GENERATE(Mode::kEager, Mode::kBackward, Mode::kStep), 0);
  CHECK(outcomes[kCarriedOn] >= 6);
  CHECK(outcomes[kThrew] >= 3);
}

}  // namespace
}  // namespace astern::test
