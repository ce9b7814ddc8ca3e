suites += {'nn': files(
  'module_test.cpp',
)}

subdir('files')
suites += {'data': files('data/loader_test.cpp', 'data/mnist_test.cpp')}
suites += {'optim': files('optim/optimizers_test.cpp', 'optim/schedulers_test.cpp')}
subdir('layers')
suites += {'modules': files('modules/containers_test.cpp', 'modules/functions_test.cpp')}
