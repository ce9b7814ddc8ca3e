dependencies += dependency('spdlog', include_type: 'system')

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
  'log.cpp',
  'per_thread.cpp',
  'primitive.cpp',
  'printable.cpp',
  'retention.cpp',
  'scalar.cpp',
  'segment_heap.cpp',
  'storage.cpp',
  'threads.cpp',
  'type_name.cpp',
)

subdir('cuda')
