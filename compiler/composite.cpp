#include "compiler/composite.h"

namespace astern::compiler {

std::vector<Array> run_composite(IntArrayRef, ArrayRef<Array> inputs, CompositeBody body) { return body(inputs); }

}  // namespace astern::compiler
