core_tests = files(
  'cpu_quota_test.cpp',
  'layout_test.cpp',
  'pool_test.cpp',
  'runtime_test.cpp',
)
