core_tests = files(
  'layout_test.cpp',
  'pool_test.cpp',
  'runtime_test.cpp',
)
