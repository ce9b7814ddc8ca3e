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
bench_step = executable('step', 'step.cpp', dependencies: [workloads, dependency('dl')])
bench_peak = executable('peak', 'peak.cpp',
  cpp_args: cpp.get_supported_arguments('-march=native', '-ffp-contract=fast'),
  dependencies: threads,
)
if mpi.found()
  executable('parallel', 'parallel.cpp', dependencies: [workloads, astern_mpi])
endif
