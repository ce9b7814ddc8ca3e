#include "nn/parallel/world.h"

#include <utility>

#include "astern/compiler/compiler.h"
#include "core/check.h"
#include "nn/parallel/agreement.h"

namespace astern::distributed {
namespace {

struct World {
  std::mutex turn;   // Held while a call communicates,
  std::mutex mutex;  // and this only to reach the two below, so that `get_rank` never waits.
  std::shared_ptr<Group> group;
  std::shared_ptr<Channel> channel;
};

World& world() {
  static World& instance = *new World;
  return instance;
}

std::shared_ptr<Channel> first_channel(std::string_view what) {
  const std::lock_guard lock(world().mutex);
  if (!world().channel) fail("{}: there is no process group; call distributed::init_process_group() first", what);
  return world().channel;
}

void leave(bool waits) {
  std::unique_lock lock(world().mutex);
  const std::shared_ptr<Group> group = std::exchange(world().group, nullptr);
  const std::shared_ptr<Channel> channel = std::exchange(world().channel, nullptr);
  lock.unlock();
  if (group && mpi::is_running()) group->leave(waits);
}

}  // namespace

void init_process_group(const ProcessGroupOptions& options) {
  forbid_tracing("calls init_process_group");
  if (options.timeout.count() <= 0) {
    fail("init_process_group: the timeout must be positive, but is {} ms", options.timeout.count());
  }
  const std::lock_guard turn(world().turn);
  if (is_initialized()) fail("init_process_group: there is a process group already");
  mpi::start(leave);
  auto group = std::make_shared<Group>(options.timeout);
  const std::lock_guard lock(world().mutex);
  world().channel = std::make_shared<Channel>(group);
  world().group = std::move(group);
}

void destroy_process_group() {
  forbid_tracing("calls destroy_process_group");
  const std::lock_guard turn(world().turn);
  leave(/*waits=*/true);
}

bool is_initialized() {
  const std::lock_guard lock(world().mutex);
  return world().channel != nullptr;
}

int get_rank() { return first_channel("get_rank")->group().rank(); }
int get_world_size() { return first_channel("get_world_size")->group().size(); }
int get_local_rank() { return first_channel("get_local_rank")->group().local_rank(); }

Turn::Turn(std::string_view what, std::string_view arguments) {
  forbid_tracing(fmt::format("calls {}", what));
  lock_ = std::unique_lock(world().turn);
  channel_ = first_channel(what);
  check_same(*channel_, {std::string(what).append(arguments)}, what, "calls");
}

}  // namespace astern::distributed
