#pragma once

#include <functional>

namespace astern::test {

/// Runs `body` four times: with eager backward, compiled on the reference back end, and compiled natively with a cold
/// cache and a warm one. It fails if one of the library's own nodes cannot be compiled.
void on_every_backend(const std::function<void()>& body);

}  // namespace astern::test
