zlib = dependency('zlib', include_type: 'system')
dependencies += [zlib, dependency('nlohmann_json', include_type: 'system')]

sources += files(
  'data/idx.cpp',
  'data/mnist.cpp',
  'expanding_array.cpp',
  'files/archive.cpp',
  'files/entries.cpp',
  'files/header.cpp',
  'files/input.cpp',
  'files/mismatch.cpp',
  'files/module_state.cpp',
  'files/output.cpp',
  'files/safetensors.cpp',
  'files/serialize.cpp',
  'files/stored_type.cpp',
  'init.cpp',
  'module.cpp',
  'modules/activation.cpp',
  'modules/linear.cpp',
  'modules/loss.cpp',
  'named_tensors.cpp',
  'optim/adam.cpp',
  'optim/optimizer.cpp',
  'optim/saving.cpp',
  'optim/sgd.cpp',
)
