// The process's one group.
#pragma once

#include <memory>
#include <mutex>
#include <string_view>

#include "nn/parallel/channel.h"

namespace astern::distributed {

/// The sole use of the group's first channel, for the length of one of the user's calls.
class Turn {
 public:
  /// Throws if there is no group, or a function is being traced. Otherwise all ranks check that they make the same
  /// call, which is `what` followed by `arguments`.
  explicit Turn(std::string_view what, std::string_view arguments = "");

  Channel& operator*() const { return *channel_; }
  Channel* operator->() const { return channel_.get(); }

 private:
  std::unique_lock<std::mutex> lock_;
  std::shared_ptr<Channel> channel_;
};

}  // namespace astern::distributed
