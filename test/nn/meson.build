suites += {'nn': files(
  'mnist_test.cpp',
  'module_test.cpp',
  'optim_test.cpp',
)}

subdir('files')
