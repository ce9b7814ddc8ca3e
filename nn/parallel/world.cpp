#include "nn/parallel/world.h"

#include <utility>

#include "astern/compiler/compiler.h"
#include "core/check.h"
#include "nn/parallel/agreement.h"

namespace astern::distributed {
namespace {

struct World {
  std::mutex call_mutex;  // Held while one of the user's calls communicates.
  std::mutex mutex;       // Held only to access the two members below, so that `get_rank` never waits.
  std::shared_ptr<ProcessGroup> group;
  std::shared_ptr<Communicator> communicator;
};

World& world() {
  static World& instance = *new World;
  return instance;
}

std::shared_ptr<Communicator> first_communicator(std::string_view what) {
  const std::lock_guard lock(world().mutex);
  if (!world().communicator) fail("{}: there is no process group; call distributed::init_process_group() first", what);
  return world().communicator;
}

void leave(bool waits) {
  std::unique_lock lock(world().mutex);
  const std::shared_ptr<ProcessGroup> group = std::exchange(world().group, nullptr);
  const std::shared_ptr<Communicator> communicator = std::exchange(world().communicator, nullptr);
  lock.unlock();
  if (group && mpi::is_running()) group->leave(waits);
}

}  // namespace

void init_process_group(const ProcessGroupOptions& options) {
  forbid_tracing("calls init_process_group");
  if (options.timeout.count() <= 0) {
    fail("init_process_group: the timeout must be positive, but is {} ms", options.timeout.count());
  }
  const std::lock_guard guard(world().call_mutex);
  if (is_initialized()) fail("init_process_group: there is a process group already");
  mpi::start(leave);
  auto group = std::make_shared<ProcessGroup>(options.timeout);
  const std::lock_guard lock(world().mutex);
  world().communicator = std::make_shared<Communicator>(group);
  world().group = std::move(group);
}

void destroy_process_group() {
  forbid_tracing("calls destroy_process_group");
  const std::lock_guard guard(world().call_mutex);
  leave(/*waits=*/true);
}

bool is_initialized() {
  const std::lock_guard lock(world().mutex);
  return world().communicator != nullptr;
}

int get_rank() { return first_communicator("get_rank")->group().rank(); }
int get_world_size() { return first_communicator("get_world_size")->group().size(); }
int get_local_rank() { return first_communicator("get_local_rank")->group().local_rank(); }

CollectiveGuard::CollectiveGuard(std::string_view what, std::string_view arguments) {
  forbid_tracing(fmt::format("calls {}", what));
  lock_ = std::unique_lock(world().call_mutex);
  communicator_ = first_communicator(what);
  check_same(*communicator_, {std::string(what).append(arguments)}, what, "calls");
}

}  // namespace astern::distributed
