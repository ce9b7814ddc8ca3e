dependencies += dependency('spdlog', include_type: 'system')

sources += files(
  'allocator.cpp',
  'array.cpp',
  'array_ref.cpp',
  'background.cpp',
  'build_id.cpp',
  'check.cpp',
  'cpu_pool.cpp',
  'cuda.cpp',
  'device.cpp',
  'dtype.cpp',
  'environment.cpp',
  'fork.cpp',
  'free_lists.cpp',
  'gpu_pool.cpp',
  'layout.cpp',
  'log.cpp',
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
