#include "kernels/cpu/compile.h"

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <memory>

#include "core/check.h"
#include "core/fork.h"
#include "core/loaded_library.h"
#include "core/shared_library.h"
#include "kernels/cpu/pack.h"
#include "kernels/generator/generator.h"

// It is null unless the generator is linked in, as it is wherever the library's objects are.
// NOLINTNEXTLINE(readability-redundant-declaration)
extern "C" [[gnu::weak]] astern::kernels::generator::MakeMachine ASTERN_MAKE_MACHINE;

namespace astern::kernels::cpu {
namespace {

std::atomic<bool> has_ended = false;

struct Generator {
  generator::MakeMachine* make_machine = &ASTERN_MAKE_MACHINE;
  std::string absence = {};
};
std::atomic<const Generator*> loaded = nullptr;

Generator open_generator() try {
  if (is_pack_only()) return {nullptr, "ASTERN_PACK_ONLY rules out the code generator"};
  if (const Generator linked; linked.make_machine != nullptr) return linked;
  const SharedLibrary library("the code generator", {folder_of_library(&loaded) + "/" ASTERN_GENERATOR});
  return {reinterpret_cast<generator::MakeMachine*>(library.find(ASTERN_NAME_OF(ASTERN_MAKE_MACHINE)))};
} catch (const Error& error) {
  return {nullptr, error.what()};
}

/// The generator's long-lived objects.
class Toolchain {
 public:
  static Toolchain& get() {
    static Toolchain& instance = *new Toolchain;
    return instance;
  }

  std::optional<std::string> compile(const ir::Listing& listing, Target target) {
    Slot& slot = lock_slot();
    const std::lock_guard lock(slot.mutex, std::adopt_lock);
    if (has_ended) return std::nullopt;
    std::unique_ptr<generator::Machine>& machine = slot.machines.at(target.level());
    if (!machine) machine.reset(loaded.load()->make_machine(target.processor(), target.features()));
    std::string object = machine->compile(listing);
    watch_for_exit();
    return object;
  }

  // Call this after each use of LLVM, which may have made statics. It registers an exit handler that runs before they
  // are destroyed, and returns once every thread has left LLVM.
  void watch_for_exit() {
    // Exit handlers cannot be removed, and a library soon has all the statics that it will ever make. So after the
    // first thousand or so uses, a handler is added only at each power of two.
    if (const uint64_t use = ++num_uses_; use >= 1024 && !std::has_single_bit(use)) return;
    std::atexit([] {
      if (has_ended.exchange(true)) return;
      for (Slot& slot : get().slots_) const std::lock_guard wait(slot.mutex);
    });
  }

 private:
  /// What one thread needs to compile. It holds the mutex meanwhile, which also keeps `fork` and `exit` out of LLVM.
  struct Slot {
    ProcessMutex mutex;
    std::array<std::unique_ptr<generator::Machine>, Target::kMostLevels> machines;
  };

  /// Returns a slot whose mutex the caller now holds. The first slots are preferred, so that few are ever set up.
  Slot& lock_slot() {
    for (Slot& slot : slots_) {
      if (slot.mutex.try_lock()) return slot;
    }
    Slot& slot = slots_[num_waits_++ % slots_.size()];
    slot.mutex.lock();
    return slot;
  }

  std::array<Slot, 16> slots_;
  std::atomic<uint64_t> num_waits_ = 0, num_uses_ = 0;
};

}  // namespace

// Threads may race here. None may wait for another, since it may hold the dynamic linker's lock, as the constructor of
// a plug-in does.
const std::string& load_generator() {
  if (loaded == nullptr) {
    block_fork();
    const std::unique_ptr<void, void (*)(void*)> unblock(&loaded, [](void* /*unused*/) { unblock_fork(); });
    auto opened = std::make_unique<const Generator>(open_generator());
    Toolchain::get().watch_for_exit();
    if (const Generator* none = nullptr; loaded.compare_exchange_strong(none, opened.get()))
      std::ignore = opened.release();
  }
  return loaded.load()->absence;
}

std::optional<std::string> compile(const ir::Listing& listing, Target target) {
  try {
    return Toolchain::get().compile(listing, target);
  } catch (const std::runtime_error& error) {
    fail("cannot generate code for {}: {}", target.name(), error.what());
  }
}

}  // namespace astern::kernels::cpu
