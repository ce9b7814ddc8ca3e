#include "engine/pass.h"

namespace astern {

const std::shared_ptr<engine::PassRunner>& engine::default_runner() { return eager_runner(); }

}  // namespace astern
