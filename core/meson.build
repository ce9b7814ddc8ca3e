dependencies += [dependency('boost', version: '>=1.74', include_type: 'system'), dependency('spdlog', include_type: 'system')]
cpp.has_header('tsl/robin_map.h', required: true)

sources += files(
  'allocator.cpp',
  'array.cpp',
  'array_ref.cpp',
  'background.cpp',
  'build_id.cpp',
  'check.cpp',
  'cpu_pool.cpp',
  'cpu_quota.cpp',
  'cuda.cpp',
  'device.cpp',
  'dtype.cpp',
  'environment.cpp',
  'fork.cpp',
  'free_lists.cpp',
  'gpu_pool.cpp',
  'layout.cpp',
  'loaded_library.cpp',
  'local_statics.cpp',
  'lock.cpp',
  'log.cpp',
  'matrix_routine.cpp',
  'per_thread.cpp',
  'primitive.cpp',
  'printable.cpp',
  'retention.cpp',
  'scalar.cpp',
  'segment_heap.cpp',
  'shared_library.cpp',
  'small_objects.cpp',
  'storage.cpp',
  'threads.cpp',
  'type_name.cpp',
)

subdir('cuda')
