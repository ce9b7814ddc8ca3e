// Access to the process's single process group.
#pragma once

#include <memory>
#include <mutex>
#include <string_view>

#include "nn/parallel/communicator.h"

namespace astern::distributed {

/// Holds exclusive use of the group's first communicator during one of the user's calls.
class CollectiveGuard {
 public:
  /// Throws if there is no group, or a function is being traced. Otherwise all ranks check that they make the same
  /// call, which is `what` followed by `arguments`.
  explicit CollectiveGuard(std::string_view what, std::string_view arguments = "");

  Communicator& operator*() const { return *communicator_; }
  Communicator* operator->() const { return communicator_.get(); }

 private:
  std::unique_lock<std::mutex> lock_;
  std::shared_ptr<Communicator> communicator_;
};

}  // namespace astern::distributed
