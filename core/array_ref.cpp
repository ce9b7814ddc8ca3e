#include "astern/core/array_ref.h"

#include <ostream>

#include "core/check.h"

namespace astern {

std::ostream& operator<<(std::ostream& out, IntArrayRef list) { return out << to_text(list); }

}  // namespace astern
