#pragma once

#pragma GCC visibility push(default)
namespace astern {

/// How many threads one kernel may use. The default is `ASTERN_NUM_THREADS`, or else `OMP_NUM_THREADS`, or else the
/// cores that this process may run on, up to its container's CPU quota. Results do not depend on it.
int get_num_threads();
/// Sets the number of threads for the whole process. Throws unless `count` is from 1 to 4,096.
void set_num_threads(int count);

}  // namespace astern
#pragma GCC visibility pop
