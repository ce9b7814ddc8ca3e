#include "dispatch/rematerialisation.h"

#include <mutex>

#include "dispatch/tape.h"

namespace astern::dispatch {

void Rematerialisation::begin(std::shared_ptr<const Subprogram> subprogram, std::vector<Source> sources,
                              std::vector<std::weak_ptr<Storage>> outputs) {
  const auto writer = std::make_shared<Rematerialisation>();
  const std::lock_guard lock(writer->lock_);
  writer->subprogram_ = std::move(subprogram);
  writer->sources_ = std::move(sources);
  writer->outputs_ = std::move(outputs);
  for (const std::weak_ptr<Storage>& output : writer->outputs_) {
    Storage::Pending& pending = output.lock()->pending();
    pending.rematerialisation = writer;
    pending.writer.store(writer.get(), std::memory_order_release);
  }
}

std::vector<Argument> Rematerialisation::arguments() const {
  std::vector<Argument> arguments;
  arguments.reserve(sources_.size());
  for (const auto& [storage, bits] : sources_) arguments.push_back({storage ? &storage : nullptr, bits});
  return arguments;
}

void Rematerialisation::let_go() {
  subprogram_.reset();
  sources_ = {};
  outputs_ = {};
}

void Rematerialisation::finish(Storage& /*storage*/, const Cut& /*cut*/) {
  const std::lock_guard lock(lock_);
  if (!subprogram_) return;
  Storages values;
  subprogram_->run(arguments(), values);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (const std::shared_ptr<Storage> output = outputs_[i].lock()) fulfil(*output, std::move(*values[i]));
  }
  let_go();
}

void Rematerialisation::move_to(Tape& tape) {
  const std::lock_guard lock(lock_);
  if (!subprogram_) return;
  tape.adopt(subprogram_, arguments(), outputs_);
  let_go();
}

}  // namespace astern::dispatch
