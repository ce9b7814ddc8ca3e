suites += {'tracing': files('boundary_test.cpp', 'cache_test.cpp', 'segment_test.cpp')}
suites += {'random_programs': files(
  'random_behaviours.cpp',
  'random_hooks.cpp',
  'random_ops.cpp',
  'random_program.cpp',
  'random_scene.cpp',
  'random_test.cpp',
)}
