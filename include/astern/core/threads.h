#pragma once

namespace astern {

/// How many threads one kernel may use. The default is `ASTERN_NUM_THREADS`, or else the number of cores that this
/// process may run on. Results do not depend on it.
int get_num_threads();
void set_num_threads(int count);

}  // namespace astern
