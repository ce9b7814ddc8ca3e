# Without the library, which the tests link in another form.
headers = astern_torch.partial_dependency(includes: true)
workloads_alone = declare_dependency(
  link_with: static_library('workloads', 'workloads/source.cpp', 'workloads/workloads.cpp',
    'models/loops.cpp', 'models/models.cpp', 'models/networks.cpp',
    include_directories: private_headers,
    dependencies: headers,
  ),
  include_directories: private_headers,
  dependencies: headers,
)
workloads = declare_dependency(dependencies: [workloads_alone, astern])

foreach name : ['checkpoint', 'foreach', 'pool', 'soak']
  executable(name, name + '.cpp', dependencies: astern)
endforeach
executable('cache', 'cache.cpp', dependencies: [internals, workloads_alone, fmt])
executable('shipping', 'shipping.cpp', dependencies: workloads)
bench_step = executable('step', 'step.cpp', dependencies: [workloads, dependency('dl')])
bench_op = executable('op', 'op.cpp', 'ops/layers.cpp', 'ops/pointwise.cpp', 'ops/science.cpp', 'ops/structural.cpp',
  dependencies: workloads,
  override_options: ['optimization=1'],
)
bench_peak = executable('peak', 'peak.cpp',
  cpp_args: cpp.get_supported_arguments('-march=native', '-ffp-contract=fast'),
  dependencies: threads,
)
if mpi.found()
  executable('parallel', 'parallel.cpp', dependencies: [workloads, astern_mpi])
endif
