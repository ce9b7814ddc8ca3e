if not has_cuda
  sources += files('absent.cpp')
  subdir_done()
endif

sources += files(
  'arrangement.cpp',
  'backend.cpp',
  'blas.cpp',
  'convolution.cpp',
  'convolution_with_dnn.cpp',
  'definitions.cpp',
  'dnn.cpp',
  'each.cpp',
  'fixed_source.cpp',
  'function.cpp',
  'graph.cpp',
  'instruction_source.cpp',
  'launch_shape.cpp',
  'lines.cpp',
  'matmul.cpp',
  'matmul_plan.cpp',
  'nest.cpp',
  'nest_source.cpp',
  'nest_task.cpp',
  'nvrtc.cpp',
  'op_source.cpp',
  'prelude.cpp',
  'queue.cpp',
  'scan.cpp',
  'scatter.cpp',
  'scatter_source.cpp',
  'sort.cpp',
)
