suites += {'engine': files(
  'backward_test.cpp',
  'function_test.cpp',
  'in_place_test.cpp',
)}

subdir('ops')
