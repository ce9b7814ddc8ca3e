suites += {'tracing': files(
  'back_end_test.cpp',
  'boundary_test.cpp',
  'cache_test.cpp',
  'explanation_test.cpp',
  'loops_test.cpp',
  'on_miss_test.cpp',
  'segment_test.cpp',
)}
suites += {'compile': files(
  'accumulation_test.cpp',
  'compile_test.cpp',
  'fallback_test.cpp',
  'plain_test.cpp',
  'promise_test.cpp',
  'step_test.cpp',
)}
suites += {'random_programs': files(
  'random_behaviours.cpp',
  'random_compile.cpp',
  'random_hooks.cpp',
  'random_loops_test.cpp',
  'random_ops.cpp',
  'random_program.cpp',
  'random_calls_test.cpp',
  'random_scene.cpp',
  'random_test.cpp',
  'random_transcript.cpp',
)}
