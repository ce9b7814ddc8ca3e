suites += {'engine': files(
  'backward_test.cpp',
  'function_test.cpp',
  'in_place_test.cpp',
)}

suites += {'foreach_swap_checkpoint': files('checkpoint_test.cpp', 'foreach_test.cpp', 'swap_test.cpp')}
