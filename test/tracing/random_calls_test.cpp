// Random functions that do all that a loop body may do: they read values and branch on them, change their captures,
// write through kept pointers, hand tensors to other threads, and throw. A compiled one must show its user exactly what
// the plain one does.
#include <array>
#include <random>
#include <stdexcept>
#include <thread>

#include "test/support/autograd.h"
#include "test/support/device.h"
#include "test/tracing/random_transcript.h"

namespace astern::test {
namespace {

constexpr int64_t kRows = 3, kColumns = 4, kCalls = 6;

struct Doubling : Function<Doubling> {
  static Tensor forward(AutogradContext* ctx, In x) { return ctx->save_for_backward({x}), x.sin(); }
  static variable_list backward(AutogradContext* ctx, const variable_list& grads) {
    return {grads[0] * 2 * ctx->get_saved_variables()[0].cos()};
  }
};

// What a function captures, and a transcript of all that its user sees.
class World {
 public:
  explicit World(uint64_t seed) {
    options = TensorOptions(kFloat64).device(chosen_device());
    layer->to(chosen_device(), kFloat64);
    norm->to(chosen_device(), kFloat64);
    parameters = {layer->weight, layer->bias, norm->weight, randn({kRows, kColumns}, options).requires_grad_()};
    optimizer = std::make_unique<optim::SGD>(parameters, optim::SGDOptions(0.05).momentum(seed % 2 == 0 ? 0.5 : 0));
    state = randn({kRows, kColumns}, options);
    member = randn({kRows, kColumns}, options);
    data = randn({kCalls + kRows, kColumns}, options);
    exposed = randn({kRows, kColumns}, kFloat64);
    pointer = exposed.data_ptr<double>();
    borrowed = from_blob(host.data(), {kRows, kColumns}, kFloat64);
    overlapping = from_blob(host.data() + 2, {kRows, kColumns}, kFloat64);
  }

  void observe(std::string text, std::vector<double> values = {}) {
    transcript.observations.push_back({std::move(text), std::move(values)});
  }
  void observe(std::string_view name, In tensor) {
    if (!tensor.defined()) return observe(fmt::format("{} is undefined", name));
    const Tensor copy = tensor.detach().to(kCPU, kFloat64, false, /*copy=*/true).contiguous();
    observe(fmt::format("{}: {} {}, version {}, from {}", name, tensor.sizes().vec(), tensor.strides().vec(),
                        tensor._version(), tensor.grad_fn() ? tensor.grad_fn()->name() : "nowhere"),
            {copy.data_ptr<double>(), copy.data_ptr<double>() + copy.numel()});
  }
  void observe_all() {
    for (const Tensor& parameter : parameters) observe("a parameter", parameter), observe("its grad", parameter.grad());
    for (const Tensor& tensor : {state, member, data, norm->running_var}) observe("a capture", tensor);
    for (const Tensor& tensor : kept) observe("a kept tensor", tensor), observe("its grad", tensor.mutable_grad());
    observe("the host's memory", {host.begin(), host.end()});
    observe("the exposed memory", {pointer, pointer + exposed.numel()});
    observe(fmt::format("{} counted, at offset {}", count, default_generator().get_offset()), {scale});
  }

  Transcript transcript;
  TensorOptions options;
  nn::Linear layer{kColumns, kColumns};
  nn::BatchNorm1d norm{kColumns};
  variable_list parameters, kept;
  std::unique_ptr<optim::Optimizer> optimizer;
  Tensor state, member, data, exposed, borrowed, overlapping;
  double* pointer;
  std::array<double, kRows * kColumns + 2> host = {};
  double scale = 1;
  int64_t call = 0, count = 0;
};

// One run of a list of statements. All its tensors are `[kRows, kColumns]`.
struct Frame {
  int64_t pick(int64_t count) { return static_cast<int64_t>(choices() % count); }
  Tensor any() { return tensors[tensors.size() - 1 - std::min(pick(std::ssize(tensors)), pick(std::ssize(tensors)))]; }
  Tensor plain() { return any().detach(); }
  Tensor parameter() { return w.parameters[pick(std::ssize(w.parameters))]; }
  Tensor loss() { return (any() * any().cos() + w.parameters.back().sin()).mean(); }
  Tensor on_host() { return std::array{w.exposed, w.borrowed, w.overlapping}[pick(3)]; }
  void add(In tensor) { tensors.push_back(tensor); }

  World& w;
  variable_list tensors;
  std::mt19937_64 choices = std::mt19937_64(0);  // NOLINT(cert-msc32-c, cert-msc51-cpp): each statement seeds it.
};

struct Statement {
  const char* name;
  void (*run)(Frame& f);
};

// No sum of the test's numbers is within rounding of this.
constexpr double kThreshold = 0.0123456789;

// clang-format off
// What a frozen function may do.
const Statement kRepeatable[] = {
    {"product", [](Frame& f) { In a = f.any(); f.add((a * f.any()).tanh()); }},
    {"affine", [](Frame& f) { f.add(f.any() * 0.5 + 1); }},
    {"layer", [](Frame& f) { f.add(f.w.layer(f.any()).sin()); }},
    {"norm", [](Frame& f) { f.add(f.w.norm(f.any() + f.w.parameters.back())); }},
    {"softmax", [](Frame& f) { f.add(f.any().softmax(1)); }},
    {"parameter", [](Frame& f) { In a = f.any(); f.add(a + f.w.parameters.back()); }},
    {"state", [](Frame& f) { f.add(f.w.state); }},
    {"transposed", [](Frame& f) { f.add(f.any().t().contiguous().t()); }},
    {"row", [](Frame& f) { In a = f.any(); f.add(a[f.pick(kRows)].expand({kRows, kColumns})); }},
    {"dropout", [](Frame& f) { f.add(dropout(f.any(), 0.25, true)); }},
    {"literal", [](Frame& f) { f.add(f.any() * tensor({1.0, -1.0, 0.5, 2.0}, f.w.options)); }},
    {"shuffle", [](Frame& f) { f.add(f.any().index_select(0, randint(kRows, {kRows}, f.w.options.dtype(kInt64)))); }},
    {"in place", [](Frame& f) { In a = f.any(); a.mul_(0.75); }},
    {"into a row", [](Frame& f) { In a = f.any(), b = f.any(); a[f.pick(kRows)].copy_(b[0].sin()); }},
    {"into the state", [](Frame& f) { f.w.state.mul_(0.5).add_(f.plain().tanh()); }},
    {"foreach", [](Frame& f) { In a = f.plain(); _foreach_mul_({a, f.w.state}, 0.875); }},
    {"traced hook", [](Frame& f) { f.add(f.any() * f.w.parameters.back());
       f.tensors.back().register_hook(traced([](In grad) { return grad.defined() ? grad.tanh() : grad; })); }},
    {"backward", [](Frame& f) { In loss = f.loss(); loss.backward({}, /*retain_graph=*/f.pick(4) != 0); }},
    {"penalty", [](Frame& f) { f.add(autograd::grad({f.loss()}, {f.w.parameters.back()}, {}, true, true)[0]); }},
    {"step", [](Frame& f) { f.w.optimizer->step(); }},
    {"zero_grad", [](Frame& f) { f.w.optimizer->zero_grad(f.pick(2) == 0); }},
    {"mode", [](Frame& f) { f.w.norm->train(f.pick(2) == 0); }},
    {"from the host", [](Frame& f) { f.add(f.on_host().to(f.w.options).cos()); }},
    {"to the host", [](Frame& f) { In to = f.on_host(); to.add_(f.plain().tanh().cpu()); }},
};
const Statement kUnrepeatable[] = {
    {"item", [](Frame& f) { f.w.observe("read", {f.any().sum().item<double>()}); }},
    {"branch", [](Frame& f) { In a = f.any(); f.add(a.mean().item<double>() > kThreshold ? a.sin() : a * a.cos()); }},
    {"mask", [](Frame& f) { In a = f.any(); f.add(a + a.masked_select(a > kThreshold).sum().tanh()); }},
    {"annealed", [](Frame& f) { f.add(f.any() * (f.w.scale *= 0.9)); }},
    {"every other call", [](Frame& f) { if (++f.w.count % 2 == 0) f.add(f.any().exp().tanh()); }},
    {"moving slice", [](Frame& f) { f.add(f.w.data.narrow(0, f.w.call, kRows)); }},
    {"into a moving row", [](Frame& f) { f.w.data[f.w.call].add_(f.plain()[0].tanh()); }},
    {"member", [](Frame& f) { f.add(f.w.member = f.w.member.detach() * 0.5 + f.any().tanh()); }},
    {"keep", [](Frame& f) { f.w.kept.push_back(f.any()); }},
    {"retain_grad", [](Frame& f) { f.w.kept.emplace_back(f.any()).retain_grad(); }},
    {"set_data", [](Frame& f) { f.w.state.set_data(f.plain().cos()); }},
    {"write through the pointer", [](Frame& f) { f.w.pointer[f.pick(kColumns)] += 0.25; }},
    {"write to the host's array", [](Frame& f) { f.w.host[2 + f.pick(kColumns)] -= 0.25; }},
    {"read through the pointers", [](Frame& f) { f.w.observe("through pointers", {f.w.pointer[1], f.w.host[3]}); }},
    {"a new pointer", [](Frame& f) {
       In a = f.plain().cpu().sin();
       In before = a.cos();
       double* elements = a.data_ptr<double>();
       In between = a * 2;
       elements[0] += 1;
       f.add((before + between + a).to(f.w.options)); }},
    {"a local array", [](Frame& f) {
       std::array<double, kColumns> local{1, 2, f.w.scale, 4};
       f.add(f.any() * from_blob(local.data(), {kColumns}, kFloat64).clone().to(f.w.options));
       local.fill(0); }},
    {"another thread reads", [](Frame& f) { In a = f.any(); std::jthread([&] { f.w.observe("in a thread", a); }); }},
    {"another thread writes", [](Frame& f) { In a = f.plain() * 1, b = a.sin();
       std::jthread([&] { a.add_(1), f.w.state.mul_(0.5); }).join(); f.add(a * b); }},
    {"another thread compiles", [](Frame& f) { In a = f.plain(); Tensor b;
       std::jthread([&] { b = compile([&] { return f.w.state.add_(a.cos()).sin(); }, {.compiler = reference_compiler()})(); }).join(); f.add(b); }},
    {"hook", [](Frame& f) { f.any().register_hook([&w = f.w](In grad) { return ++w.count, grad.defined() ? grad * w.scale : grad; }); }},
    {"hook that reads", [](Frame& f) { f.any().register_hook([&w = f.w](In grad) { w.observe("in a hook", grad.defined() ? grad.flatten().clone() : grad); }); }},
    {"hook that throws", [](Frame& f) { f.any().register_hook([&w = f.w](In) { if (w.call == 2) throw std::range_error("from a hook"); }); }},
    {"module hook", [](Frame& f) { f.w.layer->register_forward_hook([](nn::Module&, const variable_list&, const variable_list& out) { return out[0] * 0.9; }); }},
    {"opaque function", [](Frame& f) { f.add(Doubling::apply(f.any())); }},
    {"checkpoint", [](Frame& f) { f.add(checkpoint([](In a) { return a.sin().softmax(0); }, f.any())); }},
    {"nested", [](Frame& f) { f.add(compile([](In a) { return a.cos(); }, {.compiler = reference_compiler()})(f.any())); }},
    {"clip", [](Frame& f) { f.w.observe("norm", {nn::utils::clip_grad_norm_(f.w.parameters, 0.1)}); }},
    {"learning rate", [](Frame& f) { f.w.optimizer->param_groups()[0].options().set_lr(0.05 * f.w.scale); }},
    {"bad index", [](Frame& f) { In a = f.any(); f.add(a.index_select(0, (a.select(1, 0) > kThreshold).to(kInt64) * f.w.call)); }},
    {"bad divisor", [](Frame& f) { In a = f.any(); f.add(a * div(tensor({2}).to(a.device()), (a.sum() > kThreshold).to(kInt64), "trunc")); }},
    {"throw", [](Frame& f) { if (f.w.call == f.pick(kCalls)) throw std::range_error("thrown"); }},
};
// clang-format on

// An error is observed. Most are caught on the spot, and the others leave the function.
void run_statements(Frame& frame, uint64_t seed, int64_t count, bool is_repeatable, bool catches_all) {
  for (int64_t line = 0; line < count; ++line) {
    frame.choices.seed(scramble(seed * 64 + line));
    const Statement& statement = is_repeatable || frame.pick(2) == 0
                                     ? kRepeatable[frame.pick(std::ssize(kRepeatable))]
                                     : kUnrepeatable[frame.pick(std::ssize(kUnrepeatable))];
    const bool catches = catches_all || (!is_repeatable && frame.pick(4) != 0);
    if (frame.w.call == 0)
      frame.w.transcript.listing += fmt::format("{}{}\n", catches_all ? "outside: " : "", statement.name);
    try {
      statement.run(frame);
    } catch (const std::exception& error) {
      if (!catches) throw;
      frame.w.observe(fmt::format("{} threw: {}", statement.name, error.what()));
    }
  }
}

// One seed in three is frozen. Its function keeps the promise, while the code between its calls does anything.
Transcript run_calls(uint64_t seed, const std::shared_ptr<Compiler>& compiler, int64_t& runs) {
  const bool is_frozen = seed % 3 == 0;
  manual_seed(seed);
  World world(seed);
  std::function<variable_list(In, In)> function = [&](In x, In y) {
    ++runs;
    Frame frame{world, {x, y}};
    run_statements(frame, seed, 1 + static_cast<int64_t>(scramble(seed) % 14), is_frozen, /*catches_all=*/false);
    const Tensor last = frame.tensors.back(), other = frame.any();
    return is_frozen ? variable_list{last.detach(), other.detach()} : variable_list{last, other};
  };
  if (compiler) function = compile(function, {.compiler = compiler, .verify = seed % 7 == 0, .frozen = is_frozen});

  for (; world.call < kCalls; ++world.call) {
    const Tensor x = randn({kRows, kColumns}, world.options);
    const std::array seconds{x, world.state, x.t().contiguous().t(), x * 2, x * 2, x * 2};
    Frame outside{world, {x}};
    try {
      const variable_list results = function(x, seconds[scramble(seed + world.call) % seconds.size()]);
      outside.tensors.insert(outside.tensors.end(), results.begin(), results.end());
    } catch (const std::exception& error) {
      world.observe(fmt::format("the call threw: {}", error.what()));
    }
    run_statements(outside, ~seed, static_cast<int64_t>(scramble(~seed) % 4), /*is_repeatable=*/false,
                   /*catches_all=*/true);
    for (const Tensor& tensor : outside.tensors) world.observe("an argument or a result", tensor);
    world.observe_all();
  }
  return std::move(world.transcript);
}

void try_calls(const std::shared_ptr<Compiler>& compiler, uint64_t default_count) {
  const auto [first, count] = chosen_seeds(default_count);
  const LogCapture log;
  cache::clear();
  int64_t plain_runs = 0, runs = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const Transcript plain = run_calls(seed, nullptr, plain_runs);
    const std::string trouble = first_difference(plain, run_calls(seed, compiler, runs));
    if (!trouble.empty()) FAIL_CHECK(fmt::format("seed {}\n{}\n{}", seed, trouble, plain.listing));
  }
  const cache::Stats stats = cache::stats();
  fmt::print("{} functions: {} hits, {} misses, {} calls skipped\n", count, stats.hits, stats.misses,
             plain_runs - runs);
  CHECK(stats.hits > stats.misses);
  CHECK((runs < plain_runs || count < 40));
  CHECK(log.text().find("runs as ordinary code") == std::string::npos);
}

TEST_CASE("random loop bodies do the same plain and compiled on the reference back end", "[calls][reference]") {
  try_calls(reference_compiler(), 1000);
}

TEST_CASE("random loop bodies do the same plain and compiled natively", "[calls][native]") {
  try_calls(native_compiler(), chosen_device().is_cpu() ? 40 : 7);  // Each kernel costs the emulator a compiler run.
}

}  // namespace
}  // namespace astern::test
