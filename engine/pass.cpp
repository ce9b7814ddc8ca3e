#include "engine/pass.h"

#include <pthread.h>

#include <exception>
#include <system_error>

#include "core/check.h"
#include "core/limits.h"
#include "dispatch/tape.h"
#include "engine/call_watch.h"
#include "engine/thread_state.h"

namespace astern::engine {
namespace {

// A pass that starts inside a hook or a custom function moves to a new stack when less than this is left. A miss
// generates code, which is what needs the room.
constexpr size_t kStackReserve = size_t{1} << 20;
constexpr size_t kFreshStack = size_t{16} << 20;

thread_local int passes_on_this_stack = 0;

class EagerRunner final : public PassRunner {
 public:
  void run(Pass& pass) override { Stepper(pass.plan, pass.progress, pass.keeps_graph).finish(); }
};

size_t stack_left() {
  thread_local const uintptr_t limit = [] {
    pthread_attr_t attributes;
    void* lowest = nullptr;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &lowest, &size);
      pthread_attr_destroy(&attributes);
    }
    return reinterpret_cast<uintptr_t>(lowest);
  }();
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - limit;
}

void run_here(Pass& pass) {
  struct Count {
    Count() { ++passes_on_this_stack; }
    ~Count() { --passes_on_this_stack; }
  } const count;
  // A copy, since a hook may end the guard that owns it.
  const std::shared_ptr<PassRunner> runner = thread_state().runner ? thread_state().runner
                                             : pass.plan.runner()  ? pass.plan.runner()
                                                                   : default_runner();
  runner->run(pass);
}

// Runs the pass on a new thread, and waits for it.
void run_on_fresh_stack(Pass& pass) {
  struct Job {
    Pass& pass;
    ThreadState state;
    std::exception_ptr failure;
  } job{pass, thread_state(), nullptr};
  const auto work = [](void* argument) -> void* {
    Job& mine = *static_cast<Job*>(argument);
    thread_state() = mine.state;
    try {
      run_here(mine.pass);
    } catch (...) {
      mine.failure = std::current_exception();
    }
    return nullptr;
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kFreshStack);
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, work, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) fail("backward: passes are nested too deeply: {}", std::generic_category().message(status));
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace

const std::shared_ptr<PassRunner>& eager_runner() {
  static const auto& runner = *new std::shared_ptr<PassRunner>(std::make_shared<EagerRunner>());
  return runner;
}

void run_pass(Pass& pass) {
  const ScopedValue nested(thread_state().nested_passes, thread_state().nested_passes + 1);
  if (thread_state().nested_passes > kMostPassNesting) {
    fail("backward: more than {} passes are nested. A hook or a custom function probably calls it without end",
         kMostPassNesting);
  }
  if (CallWatch* watch = CallWatch::active()) watch->note_pass(pass.plan);
  const dispatch::Tape::Stretch backward(dispatch::Tape::Stretch::kBackward);
  // Shallow nesting stays put even on a small stack, since hooks may rely on running on the calling thread.
  constexpr int kShallow = 8;
  if (passes_on_this_stack >= kShallow && stack_left() < kStackReserve) {
    run_on_fresh_stack(pass);
  } else {
    run_here(pass);
  }
}

}  // namespace astern::engine
