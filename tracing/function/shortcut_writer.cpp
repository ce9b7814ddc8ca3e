#include "tracing/function/shortcut_writer.h"

#include <algorithm>
#include <cstring>

#include "core/check.h"
#include "core/words.h"
#include "tracing/stand_ins.h"

namespace astern::tracing {
namespace {

using engine::array_of;
using engine::impl_of;
using ResultKind = Boundary::Result::Kind;

bool are_same(const detail::Flattened& a, const detail::Flattened& b) {
  return a.lengths == b.lengths && std::ranges::equal(a.values, b.values, {}, bits_of, bits_of) &&
         std::ranges::equal(a.tensors, b.tensors, {}, &Tensor::impl, &Tensor::impl);
}

int64_t first_byte(const Array& array) { return array.layout().offset * array.element_size(); }

bool has_changed_since_copy(const dispatch::TapeLog::HeldStorage& copy) {
  const char* now = static_cast<const char*>(copy.origin->data()) + copy.origin_offset;
  return copy.storage->device().is_cpu() && std::memcmp(now, copy.storage->data(), copy.storage->bytes()) != 0;
}

// Leaves out the settings of modules that the call has made and destroyed itself.
std::vector<engine::CallWatch::Setting> lasting(std::vector<engine::CallWatch::Setting> settings) {
  std::erase_if(settings, [](const auto& setting) { return setting.cell.expired(); });
  return settings;
}

}  // namespace

void ShortcutWriter::observe(const dispatch::TapeLog& log, const dispatch::Cut& cut,
                             const std::shared_ptr<const CompiledTape>& compiled) {
  if (!shortcut_->obstacle.empty()) return;
  if (cut.cause != nullptr || !compiled) {
    shortcut_->obstacle = cut.cause != nullptr ? fmt::format("is cut by {}", cut.cause) : "keeps changing";
    return;
  }
  shortcut_->compiled = compiled;
  shortcut_->compiled_hash = log.signature.hash();
  shortcut_->numbers = log.numbers;
  std::vector<bool> is_private;
  is_private.reserve(log.held.size());
  for (const dispatch::TapeLog::HeldStorage& held : log.held) is_private.push_back(held.storage.use_count() == 1);
  for (const auto& [held, offset, size, dtype, is_written] : log.inputs) {
    const auto element = static_cast<int64_t>(elementSize(dtype));
    const dispatch::TapeLog::HeldStorage& memory = log.held[held];
    if (memory.origin) {
      if (has_changed_since_copy(memory)) shortcut_->obstacle = "writes through a pointer";
      ranges_.push_back(
          {memory.origin, memory.origin_offset, size * element, /*is_written=*/false, /*is_private=*/false});
    } else {
      ranges_.push_back({memory.storage, offset * element, size * element, is_written, is_private[held]});
    }
  }
  for (const dispatch::TapeLog::NewStorage& made : log.new_storages) {
    if (made.held) outputs_.push_back(made.storage);
  }
}

std::shared_ptr<Shortcut> ShortcutWriter::finish(const detail::Returned& returned) {
  const engine::CallWatch::Pause no_watch;
  std::string obstacle = find_obstacle(returned);
  if (obstacle.empty()) {
    add_premises();
    add_inputs();
    add_effects(returned);
    obstacle = shortcut_->obstacle.empty() && has_kept_a_tensor() ? kKeepsTensor : shortcut_->obstacle;
  }
  const auto is_literal = [&](const std::shared_ptr<Storage>& constant) {
    return std::ranges::count(watch_.constants(), constant, &std::weak_ptr<Storage>::lock) != 0;
  };
  if (obstacle.empty() && !std::ranges::all_of(shortcut_->constants, is_literal)) {
    obstacle = "uses a tensor that is gone after the call, and that its own thread has not made";
  }
  if (!obstacle.empty()) shortcut_ = std::make_shared<Shortcut>();
  shortcut_->obstacle = std::move(obstacle);
  shortcut_->settings_read = lasting(watch_.notes().settings_read);
  return std::move(shortcut_);
}

std::string ShortcutWriter::find_obstacle(const detail::Returned& returned) const {
  if (!watch_.obstacle().empty()) return watch_.obstacle();
  if (!shortcut_->obstacle.empty()) return shortcut_->obstacle;
  if (std::ranges::any_of(arguments_.tensors, &Tensor::requires_grad)) return "takes a tensor that requires gradients";
  if (std::ranges::any_of(returned.result.tensors, &Tensor::is_complex)) return "returns a complex tensor";
  if (!are_same(arguments_, returned.arguments)) return "assigns to an argument";
  if (Modes() != modes_) return "switches a mode";
  for (const engine::CallWatch::Grad& grad : watch_.notes().grads) {
    if (std::ranges::count(arguments_.tensors, grad.owner, &Tensor::impl) != 0) return "uses the grad() of an argument";
  }
  return {};
}

void ShortcutWriter::add_premises() {
  const engine::CallWatch::Notes& notes = watch_.notes();
  for (const Tensor& argument : arguments_.tensors) lift(sources_, argument, /*is_writable=*/true);
  for (const engine::CallWatch::Grad& grad : notes.grads) {
    if (grad.is_read) lift(sources_, grad.before, /*is_writable=*/true);
  }
  shortcut_->leaves.assign(notes.leaves.begin(), notes.leaves.end());
  shortcut_->state = describe_state(sources_, arguments_.tensors.size(), notes.leaves);
  shortcut_->supplies = notes.supplies;
  for (int32_t i = 0; i < std::ssize(sources_); ++i) {
    if (sources_[i].tensor.numel() == 0) continue;
    const Array& array = array_of(sources_[i].tensor);
    array.storage()->pin();
    shortcut_->pins.push_back({i, array.storage(), array.layout().offset, array.storage()->restructurings(),
                               Storage::restructurings_of_pinned});
  }
}

// The first source that holds the byte, or -1.
int32_t ShortcutWriter::source_at(const Storage& storage, int64_t offset) const {
  const auto found = std::ranges::find_if(sources_, [&](const Lifted& source) {
    if (!source.tensor.defined() || array_of(source.tensor).storage().get() != &storage) return false;
    const Array& array = array_of(source.tensor);
    return offset >= first_byte(array) && offset < first_byte(array) + array.layout().span() * array.element_size();
  });
  return found != sources_.end() ? static_cast<int32_t>(found - sources_.begin()) : -1;
}

void ShortcutWriter::add_inputs() {
  using Kind = Shortcut::Input::Kind;
  std::vector<Shortcut::Captured>& captured = shortcut_->captured;
  for (const Range& range : ranges_) {
    if (range.is_private || source_at(*range.storage, range.offset) >= 0) continue;
    captured.push_back({range.storage, range.storage.get(), range.storage->restructurings()});
  }
  std::ranges::sort(captured, {}, &Shortcut::Captured::address);
  const auto repeats = std::ranges::unique(captured, {}, &Shortcut::Captured::address);
  captured.erase(repeats.begin(), repeats.end());

  for (const auto& [storage, offset, bytes, is_written, is_private] : ranges_) {
    Shortcut::Input input{Kind::kSource, source_at(*storage, offset), offset, bytes, is_written};
    if (input.index >= 0) {
      input.offset -= first_byte(array_of(sources_[input.index].tensor));
    } else if (is_private) {
      input.kind = Kind::kConstant;
      input.index = static_cast<int32_t>(shortcut_->constants.size());
      shortcut_->constants.push_back(storage);
    } else {
      input.kind = Kind::kCaptured;
      input.index = static_cast<int32_t>(
          std::ranges::lower_bound(captured, storage.get(), {}, &Shortcut::Captured::address) - captured.begin());
    }
    shortcut_->inputs.push_back(input);
  }
  shortcut_->draws = watch_.notes().draws;
  shortcut_->num_marks = watch_.notes().num_marks;
}

void ShortcutWriter::add_effects(const detail::Returned& returned) {
  const engine::CallWatch::Notes& notes = watch_.notes();
  for (const Tensor& result : returned.result.tensors) shortcut_->results.push_back(describe(result, /*handles=*/2));
  shortcut_->result_numbers = {{}, returned.result.values, returned.result.lengths};
  shortcut_->result_shape = returned.shape;
  for (const auto& [owner, is_read, before] : notes.grads) {
    std::unique_lock lock(owner->grad_lock);
    const Tensor after = owner->grad;
    lock.unlock();
    const bool is_unchanged = is_read && after.impl() == before.impl();
    shortcut_->grads.push_back(
        {owner, is_read, is_unchanged ? std::nullopt : std::optional(describe(after, /*handles=*/1))});
  }
  shortcut_->settings_written = lasting(notes.settings_written);

  for (const auto& [counter, times] : notes.changes) {
    const auto shares_it = [&counter = counter](const Tensor& tensor) {
      return tensor.defined() && tensor.impl()->version == counter;
    };
    if (const auto source = std::ranges::find_if(sources_, shares_it, &Lifted::tensor); source != sources_.end()) {
      // The change might be that of a captured tensor with the same counter.
      if (std::ranges::count(shortcut_->captured, array_of(source->tensor).storage().get(),
                             &Shortcut::Captured::address) != 0) {
        shortcut_->obstacle = "changes a tensor of which it both captures a part and is given a part";
      }
      shortcut_->boundary.bumps.push_back({static_cast<int32_t>(source - sources_.begin()), times});
    } else if (counter.use_count() > 1 && std::ranges::none_of(described_, shares_it, &Described::tensor)) {
      shortcut_->bumps.push_back({counter, times});
    }
  }
}

// Makes the tensor one of the boundary's results, and returns its index there.
int32_t ShortcutWriter::describe(const Tensor& tensor, int64_t handles) {
  if (!tensor.defined()) return -1;
  const auto is_it = [&](const Tensor& other) { return other.impl() == tensor.impl(); };
  if (const auto known = std::ranges::find_if(described_, is_it, &Described::tensor); known != described_.end()) {
    known->handles += handles;
    return static_cast<int32_t>(known - described_.begin());
  }

  const engine::TensorImpl& impl = impl_of(tensor);
  Boundary::Result result{ResultKind::kInOutput, 0, impl.array.dtype(), impl.array.layout(), 0, 0, impl.is_inference};
  const auto place_in = [&](ResultKind kind, int32_t index, const Tensor& whole) {
    result.kind = kind;
    result.index = index;
    result.layout.offset -= array_of(whole).layout().offset;
  };
  const auto same = std::ranges::find_if(sources_, is_it, &Lifted::tensor);
  const auto output = std::ranges::find(outputs_, impl.array.storage(), &std::weak_ptr<Storage>::lock);
  const int32_t source = source_at(*impl.array.storage(), first_byte(impl.array));
  if (tensor.requires_grad()) {
    shortcut_->obstacle = "hands on a tensor that requires gradients";
  } else if (same != sources_.end()) {
    place_in(ResultKind::kLifted, static_cast<int32_t>(same - sources_.begin()), tensor);
  } else if (impl.base.defined() && impl.base.impl()->array.storage() == impl.array.storage()) {
    place_in(ResultKind::kView, describe(impl.base, /*handles=*/1), impl.base);
  } else if (output != outputs_.end()) {
    result.index = static_cast<int32_t>(output - outputs_.begin());
  } else if (source >= 0 && watch_.has_made(impl) &&
             lies_within(impl.array.layout(), array_of(sources_[source].tensor).layout())) {
    place_in(ResultKind::kInLifted, source, sources_[source].tensor);
  } else {
    shortcut_->obstacle = "hands on a tensor that it has not computed";
  }

  described_.push_back({tensor, handles + 1});
  const auto shares_counter = [&](const Tensor& other) {
    return other.defined() && other.impl()->version == impl.version;
  };
  result.counter =
      static_cast<int32_t>(std::ranges::find_if(sources_, shares_counter, &Lifted::tensor) - sources_.begin());
  if (result.counter == std::ssize(sources_)) {
    result.counter +=
        static_cast<int32_t>(std::ranges::find_if(described_, shares_counter, &Described::tensor) - described_.begin());
    result.version = *impl.version;
  }
  shortcut_->boundary.results.push_back(std::move(result));
  return static_cast<int32_t>(described_.size() - 1);
}

// Whether anything but the results and the `.grad`s holds what the call has made.
bool ShortcutWriter::has_kept_a_tensor() const {
  const auto has_another_handle = [&](const Described& described) {
    return watch_.has_made(*described.tensor.impl()) && described.tensor.impl().use_count() > described.handles;
  };
  const auto has_another_owner = [&](const std::weak_ptr<Storage>& output) {
    const Storage* address = output.lock().get();
    const auto lies_in_it = [&](const Described& described) {
      return array_of(described.tensor).storage().get() == address;
    };
    return output.use_count() > std::ranges::count_if(described_, lies_in_it);
  };
  const auto is_shared = [&](const std::weak_ptr<Storage>& constant) {
    return !constant.expired() && std::ranges::count(shortcut_->constants, constant.lock()) == 0;
  };
  return std::ranges::any_of(watch_.constants(), is_shared) || std::ranges::any_of(described_, has_another_handle) ||
         std::ranges::any_of(outputs_, has_another_owner);
}

}  // namespace astern::tracing
