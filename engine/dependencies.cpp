#include "engine/dependencies.h"

#include <algorithm>

#include "core/check.h"
#include "core/printable.h"
#include "engine/names.h"

namespace astern::engine {
namespace {

std::string describe(const std::weak_ptr<TensorImpl>& tensor, IntArrayRef sizes) {
  const std::string name = printable(name_of(Tensor(tensor.lock())));
  return name.empty() ? fmt::format("a tensor of shape {}", sizes) : fmt::format("{} (shape {})", name, sizes);
}

}  // namespace

void Dependencies::note_differentiable(const Tensor& operand) {
  if (outer_ != nullptr) outer_->note_differentiable(operand);
  const TensorImpl& impl = impl_of(operand);
  const bool is_from_outside = !impl.grad_fn || impl.grad_fn->sequence_nr() < first_node_;
  if (!is_from_outside || !seen_.insert(impl.version.get()).second) return;
  differentiables_.all.push_back({operand.impl(), impl.array.sizes(), impl.version, *impl.version, LeafClaim(operand)});
}

void Dependencies::note_operand(const Tensor& operand) {
  if (!operand.defined() || is_number(operand)) return;
  if (outer_ != nullptr) outer_->note_operand(operand);
  const Array& array = array_of(operand);
  if (!seen_.insert(array.storage().get()).second) return;
  operands_.all.push_back({operand.impl(), array.sizes(), array.storage(), array.storage()->writes()});
  if (impl_of(operand).requires_grad || !name_of(operand).empty()) note_lasting(operand);
}

void Dependencies::note_lasting(const Tensor& tensor) {
  if (tensor.defined()) lasting_.insert(array_of(tensor).storage().get());
}

void Dependencies::note_result(const Tensor& result) {
  if (outer_ != nullptr) outer_->note_result(result);
  seen_.insert(array_of(result).storage().get());
}

void Dependencies::note_write(const Storage& storage) {
  if (outer_ != nullptr) outer_->note_write(storage);
  written_.insert(&storage);
}

void Dependencies::note_setting(const std::shared_ptr<TrackedCell>& cell) {
  if (outer_ != nullptr) outer_->note_setting(cell);
  if (seen_.insert(cell.get()).second) settings_.all.push_back({cell, cell->value});
}

void Dependencies::confirm() {
  if (outer_ != nullptr) outer_->confirm();
  differentiables_.num_confirmed = differentiables_.all.size();
  operands_.num_confirmed = operands_.all.size();
  settings_.num_confirmed = settings_.all.size();
}

void Dependencies::finish() {
  outer_ = nullptr;
  seen_ = {};
  lasting_ = {};
  differentiables_.all.resize(differentiables_.num_confirmed);
  for (Operand& operand : operands_.all) {
    if (const std::shared_ptr<Storage> storage = operand.storage.lock()) operand.writes = storage->writes();
  }
  for (Setting& setting : settings_.all) {
    if (const std::shared_ptr<TrackedCell> cell = setting.cell.lock()) setting.value = cell->value;
  }
}

void Dependencies::check_versions() const {
  for (const auto& [tensor, sizes, counter, version, claim] : differentiables_.confirmed()) {
    if (claim.is_stale()) fail_as_poisoned("checkpoint");
    if (*counter == version) continue;
    fail(
        "checkpoint: {}, which the function uses, was modified by an inplace operation, so running it again would give "
        "other values. Change it after backward",
        describe(tensor, sizes));
  }
}

std::string Dependencies::what_has_changed() const {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> changes;
  for (const auto& [weak_cell, was] : settings_.confirmed()) {
    const std::shared_ptr<TrackedCell> cell = weak_cell.lock();
    if (cell && cell->value != was) changes.push_back(cell->describe_change(was, cell->value));
  }
  changes.erase(std::unique(changes.begin(), changes.end()), changes.end());
  for (const auto& [weak_tensor, sizes, weak_storage, writes] : operands_.confirmed()) {
    const std::shared_ptr<TensorImpl> tensor = weak_tensor.lock();
    const std::shared_ptr<Storage> storage = weak_storage.lock();
    if (tensor && tensor->array.storage() != storage) {
      changes.push_back(describe(weak_tensor, sizes) + " was given other data");
    } else if (storage && storage->writes() != writes) {
      changes.push_back(describe(weak_tensor, sizes) + " was modified by an inplace operation");
    }
  }

  std::string text;
  for (size_t i = 0; i < std::min(changes.size(), kMostNamed); ++i) text += (i > 0 ? "; " : "") + changes[i];
  return changes.size() > kMostNamed ? fmt::format("{}; and {} more", text, changes.size() - kMostNamed) : text;
}

}  // namespace astern::engine
