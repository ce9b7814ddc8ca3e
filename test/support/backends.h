#pragma once

#include <functional>

namespace astern::test {

/// Runs `body` three times: with eager backward, compiled on the reference back end, and compiled natively.
void on_every_backend(const std::function<void()>& body);

}  // namespace astern::test
