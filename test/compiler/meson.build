suites += {'compiler': files(
  'fusion_test.cpp',
  'harness.cpp',
  'kinds_test.cpp',
  'prim_test.cpp',
  'products_test.cpp',
  'program_test.cpp',
  'random_test.cpp',
)}
