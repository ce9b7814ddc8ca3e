#include "test/support/backends.h"

namespace astern::test {

void on_every_backend(const std::function<void()>& body) { body(); }

}  // namespace astern::test
