#include "test/tracing/random_scene.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "core/check.h"
#include "core/gpu.h"
#include "core/layout.h"
#include "dispatch/side_effects.h"
#include "dispatch/tape.h"
#include "engine/tensor_impl.h"

namespace astern::test {
namespace {

// Without an op, which would cost a kernel for each layout.
std::vector<double> values_of(const Tensor& tensor) {
  const IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  const int64_t span = Layout{sizes, strides}.span();
  std::vector<double> copy(span);
  const void* data = copy.data();
  gpu::copy(kCPU, copy.data(), tensor.device(), tensor.data_ptr(), span * tensor.element_size());
  const bool is_double = tensor.dtype() == kFloat64;
  std::vector<double> values(tensor.numel());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    int64_t at = 0;
    for (int64_t d = std::ssize(sizes) - 1, rest = i; d >= 0; rest /= sizes[d--]) at += rest % sizes[d] * strides[d];
    values[i] = is_double ? static_cast<const double*>(data)[at] : static_cast<const float*>(data)[at];
  }
  return values;
}

std::string layout_of(const Tensor& tensor) {
  return fmt::format("{}{}:{}{}", tensor.dtype() == kFloat64 ? "f64" : "f32", tensor.sizes().vec(),
                     tensor.strides().vec(), tensor.requires_grad() ? "*" : "");
}

// It may be a fake, a view or undefined, none of which `detach_` takes.
void forget_graph(const Tensor& tensor) {
  if (!tensor.defined()) return;
  tensor.impl()->grad.reset();
  tensor.impl()->grad_fn.reset();
  forget_graph(tensor.impl()->base);
}

}  // namespace

uint64_t scramble(uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

Scene::Scene(const Structure& structure, uint64_t data_seed, Transcript& transcript)
    : structure_(structure), data_state_(scramble(structure.seed) + data_seed), transcript_(transcript) {
  manual_seed(data_state_);
  transcript_.has_float32 = one_in(3);
  is_reckless_ = one_in(3);
}

// Hooks, `.grad`s and in-place ops can all close cycles.
Scene::~Scene() {
  for (const HookHandle& handle : handles) handle.remove();
  for (const Acquaintance& known : known_) {
    const Tensor tensor(known.lock());
    if (!tensor.defined()) continue;
    tensor.mutable_grad() = Tensor();
    if (!tensor.is_view()) tensor.detach_();
  }
  for (const auto& [key, tensor] : captured_) forget_graph(tensor);
  for (const Acquaintance& made : made_in_function_) forget_graph(Tensor(made.lock()));
  set_default_dtype(kFloat32);
}

void Scene::statement(const std::function<void()>& body) {
  next_choice_ = {next_choice_.statement + 1, 0};
  note(fmt::format("{:2}:", next_choice_.statement));
  if (!attempt(body)) note("(throws)");
  transcript_.listing += '\n';
}

bool Scene::attempt(const std::function<void()>& body) {
  try {
    body();
    return true;
  } catch (const Untraceable&) {
    throw;
  } catch (const Error& error) {
    observe(std::string("Error: ") + error.what());
  } catch (const std::range_error& error) {
    observe(std::string("range_error: ") + error.what());
  }
  return false;
}

void Scene::note(std::string_view word) { transcript_.listing.append(" ").append(word); }

int64_t Scene::pick(int64_t count) {
  if (count > 1) transcript_.details.push_back(next_choice_);
  return draw(count);
}

int64_t Scene::draw(int64_t count) {
  const Choice choice{next_choice_.statement, next_choice_.number++};
  if (count < 2) return 0;
  const uint64_t bits = scramble(scramble(structure_.seed) ^ (uint64_t{choice.statement} << 32 | choice.number));
  const uint64_t twist = choice == structure_.twist ? 1 + scramble(bits) % (count - 1) : 0;
  return static_cast<int64_t>((bits % count + twist) % count);
}

int64_t Scene::attribute(std::string_view name, int64_t count) {
  const int64_t value = pick(count);
  note(fmt::format("{}={}", name, value));
  return value;
}

bool Scene::flag(std::string_view name, int64_t one_in_count) {
  const bool is_set = pick(one_in_count) == 0;
  if (is_set) note(name);
  return is_set;
}

Dtype Scene::pick_dtype() { return transcript_.has_float32 && pick(2) == 0 ? kFloat32 : kFloat64; }

std::vector<int64_t> Scene::pick_shape() {
  constexpr int64_t kRanks[] = {0, 1, 1, 2, 2, 2, 2, 3}, kSizes[] = {1, 2, 2, 3, 3, 3, 4, 9};
  std::vector<int64_t> sizes(kRanks[draw(std::ssize(kRanks))]);
  for (int64_t& size : sizes) size = one_in(60) ? 0 : kSizes[pick(std::ssize(kSizes))];
  return sizes;
}

double Scene::real() { return static_cast<double>(integer(3'000'000)) / 1e6 - 1.5; }

int64_t Scene::integer(int64_t bound) {
  data_state_ = scramble(data_state_);
  return static_cast<int64_t>(data_state_ % std::max<int64_t>(bound, 1));
}

Tensor Scene::indices(IntArrayRef sizes, int64_t bound) {
  return captured(sizes, kInt64, bound, [&] {
    Tensor tensor = empty(sizes, kInt64);
    std::generate_n(tensor.data_ptr<int64_t>(), tensor.numel(), [&] { return integer(bound); });
    return tensor.to(structure_.device);
  });
}

Tensor Scene::captured(IntArrayRef sizes, Dtype dtype, int64_t kind, const std::function<Tensor()>& make) {
  if (!is_in_function_) return make();
  const dispatch::Tape::Pause no_tape;
  const dispatch::SideEffectWatch::Pause no_watch;
  const ScopedValue own_data(data_state_, scramble(data_state_ + next_choice_.statement * 64 + next_choice_.number));
  Tensor& tensor = captured_[{next_choice_, sizes.vec(), dtype, kind}];
  ++next_choice_.number;
  if (!tensor.defined()) tensor = make();
  return tensor;
}

Tensor Scene::private_state(IntArrayRef sizes, Dtype dtype) {
  return captured(sizes, dtype, -1, [&] { return filled(sizes, dtype); });
}

// Its storage offset is data: no program may depend on it.
Tensor Scene::filled(IntArrayRef sizes, Dtype dtype) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  const int64_t offset = integer(3);
  const Tensor storage = empty({offset + count}, dtype);
  const auto fill = [&](auto* data) { std::generate_n(data, offset + count, [&] { return real(); }); };
  dtype == kFloat64 ? fill(storage.data_ptr<double>()) : fill(storage.data_ptr<float>());
  return storage.to(sizes.empty() && spans_devices() ? kCPU : structure_.device).narrow(0, offset, count).view(sizes);
}

Tensor Scene::fresh(IntArrayRef sizes, Dtype dtype) {
  std::vector<int64_t> stored = sizes.vec();
  const int64_t layout = pick(5);
  Tensor tensor = captured(sizes, dtype, layout, [&] {
    if (layout == 0 && stored.size() > 1) {
      std::swap(stored.front(), stored.back());
      return filled(stored, dtype).transpose(0, -1).detach();
    }
    if (layout != 1) return filled(stored, dtype).detach();
    stored.push_back(2);
    return filled(stored, dtype).select(-1, 1).detach();
  });
  hold(tensor);
  return tensor;
}

Tensor Scene::existing(const Test& test) {
  std::vector<size_t> passing;
  for (size_t i = tensors_.size(); i-- > 0;) {
    if (tensors_[i].defined() && test(tensors_[i])) passing.push_back(i);
  }
  const size_t at = pick(one_in(2) ? std::ssize(passing) : std::min<int64_t>(std::ssize(passing), 2));
  if (passing.empty()) return {};
  note(fmt::format("t{}", passing[at]));
  return tensors_[passing[at]];
}

Tensor Scene::like(IntArrayRef sizes, Dtype dtype, bool likes_sharing) {
  const auto fits = [&](const Tensor& t) { return t.defined() && t.sizes() == sizes && t.dtype() == dtype; };
  const int64_t source = pick(is_reckless_ || likes_sharing ? 6 : 12);
  Tensor found;
  if (source == 0) {
    found = existing([&](const Tensor& t) { return fits(t.mutable_grad()); });
    if (found.defined()) found = found.mutable_grad(), note(".grad"), note_assigned_grad();
  } else if (source < 5) {
    found = existing(fits);
  }
  if (!found.defined()) return fresh(sizes, dtype);

  if (source == 1) found = found.detach(), note(".detach()");
  if (source == 2) found = found.data(), note(".data()");
  if (source == 3 && found.dim() == 2 && found.size(0) == found.size(1)) found = found.detach().t(), note(".t()");
  if (source < 4) hold(found);
  return found;
}

void Scene::hold(const Tensor& tensor) {
  note(fmt::format("t{}={}", tensors_.size(), layout_of(tensor)));
  tensors_.push_back(tensor);
  if (!is_in_function_) get_to_know(tensor);
  if (is_in_function_) made_in_function_.emplace_back(tensor.impl());
}

std::function<variable_list()> Scene::function(std::function<void()> body, bool detaches,
                                               const CompileOptions& options) {
  const Choice start{next_choice_.statement + 1000, 0};
  const auto is_chosen = [this](size_t position) { return scramble(structure_.seed * 64 + position) % 2 == 0; };
  const auto fn = [=, this, body = std::move(body), data = data_state_](const variable_list& arguments) {
    const ScopedValue inside(is_in_function_, true);
    const ScopedValue choices(next_choice_, start);
    const ScopedValue same_data(data_state_, data);
    const ScopedValue outer(tensors_, tensors_);
    for (size_t i = 0, next = 0; i < tensors_.size(); ++i) {
      if (is_chosen(i)) tensors_[i] = arguments[next++];
    }
    body();
    variable_list results;
    for (size_t i = outer.before().size(); i < tensors_.size(); ++i) {
      if (is_chosen(i) || i + 1 == tensors_.size()) results.push_back(detaches ? tensors_[i].detach() : tensors_[i]);
    }
    return results;
  };
  return [=, this, compiled = compile(fn, options)] {
    variable_list arguments;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (is_chosen(i)) arguments.push_back(tensors_[i]);
    }
    return compiled(arguments);
  };
}

variable_list Scene::loose_ends() const {
  variable_list ends;
  for (const Tensor& tensor : tensors_) {
    if (!tensor.requires_grad() || tensor.is_view() || tensor.is_leaf()) continue;
    for (const autograd::Edge& edge : tensor.grad_fn()->next_edges()) {
      std::erase_if(ends, [&](const Tensor& end) { return end.grad_fn() == edge.function; });
    }
    ends.push_back(tensor);
  }
  return ends;
}

void Scene::drop_intermediates() {
  for (Tensor& tensor : tensors_) {
    if (tensor.requires_grad() && (tensor.is_view() || (!tensor.is_leaf() && !tensor.retains_grad()))) tensor.reset();
  }
}

void Scene::get_to_know(const Tensor& tensor) {
  if (tensor.defined() && identity_of(tensor).empty()) known_.emplace_back(tensor.impl());
}

std::string Scene::identity_of(const Tensor& tensor) const {
  const auto found = std::ranges::find(known_, tensor.impl(), [](const Acquaintance& known) { return known.lock(); });
  return found != known_.end() ? fmt::format(" #{}", found - known_.begin()) : "";
}

void Scene::observe(std::string text) {
  if (is_in_function_) return;
  transcript_.observations.push_back({fmt::format("line {}: {}", next_choice_.statement, text), {}});
}

void Scene::observe(std::string_view name, const Tensor& tensor) {
  if (!tensor.defined()) return observe(fmt::format("{} is undefined", name));
  const auto alias =
      std::ranges::find_if(tensors_, [&](const Tensor& t) { return t.defined() && t.is_alias_of(tensor); });
  observe(fmt::format("{} is {} at version {}{}{}", name, layout_of(tensor), tensor._version(), identity_of(tensor),
                      alias != tensors_.end() ? fmt::format(" in t{}", alias - tensors_.begin()) : ""));
  transcript_.observations.back().values = values_of(tensor);
}

void Scene::observe_shared_memory(const Tensor& tensor, const variable_list& others) {
  std::string marks = tensor.is_view() ? "a view, " : "";
  for (const Tensor& other : others) marks += other.is_same(tensor) ? '=' : other.is_alias_of(tensor) ? '~' : '.';
  observe(marks);
}

void Scene::observe_all() {
  for (const auto& [key, tensor] : captured_) {
    if (!tensor.is_floating_point()) continue;
    observe("a captured tensor", tensor);
    observe("its grad", tensor.mutable_grad());
  }
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (!tensors_[i].defined()) continue;
    observe(fmt::format("t{}", i), tensors_[i]);
    const Tensor& grad = tensors_[i].mutable_grad();
    get_to_know(grad);
    if (grad.defined()) observe(fmt::format("t{}.grad", i), grad);
  }
}

void Scene::pass(const std::function<void()>& body) {
  ++transcript_.passes;
  if (!attempt(body)) ++transcript_.failed_passes, note("(throws)");
  observe_all();
}

}  // namespace astern::test
