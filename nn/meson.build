zlib = dependency('zlib', include_type: 'system')
dependencies += zlib

sources += files(
  'data/idx.cpp',
  'data/mnist.cpp',
  'expanding_array.cpp',
  'init.cpp',
  'module.cpp',
  'modules/activation.cpp',
  'modules/linear.cpp',
  'modules/loss.cpp',
  'optim/adam.cpp',
  'optim/optimizer.cpp',
  'optim/saving.cpp',
  'optim/sgd.cpp',
)
