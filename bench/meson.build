workloads = declare_dependency(
  link_with: static_library('workloads', 'workloads/source.cpp', 'workloads/workloads.cpp',
    include_directories: private_headers,
    dependencies: astern_torch,
  ),
  include_directories: private_headers,
  dependencies: astern_torch,
)

foreach name : ['checkpoint', 'foreach']
  executable(name, name + '.cpp', dependencies: astern)
endforeach
executable('cache', 'cache.cpp', dependencies: [workloads, fmt])
