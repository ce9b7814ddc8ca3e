#pragma once

#pragma GCC visibility push(default)
namespace astern {

/// How many threads one kernel may use. The default is `ASTERN_NUM_THREADS`, or else `OMP_NUM_THREADS`, or else the
/// cores that this process may run on, up to its container's CPU quota. Results do not depend on it.
int get_num_threads();
/// Sets the number of threads for the whole process. Throws unless `count` is from 1 to 4,096.
void set_num_threads(int count);

/// LibTorch's pool for running ops side by side, which astern does not have. The number is only remembered; it starts
/// as 1, and has the limits above.
int get_num_interop_threads();
void set_num_interop_threads(int count);
/// Threads need no setting up.
inline void init_num_threads() {}

}  // namespace astern
#pragma GCC visibility pop
