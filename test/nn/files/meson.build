suites += {'files': files(
  'safetensors_test.cpp',
  'serialize_test.cpp',
  'torch_test.cpp',
)}

foreach name : [
  'archive_v1',
  'checksums_rewritten',
  'checksums_v1',
  'module_v1',
  'optimizers_v1',
  'progress_v1',
  'python',
  'tensor_v1',
  'vector_v1',
]
  configure_file(input: 'fixtures' / name + '.safetensors', output: '@PLAINNAME@', command: ['cp', '@INPUT@', '@OUTPUT@'])
endforeach

# LibTorch and PyTorch 2.14 wrote these.
foreach name : ['adagrad_run', 'adam_run', 'adamw_run', 'lbfgs_run', 'rmsprop_run', 'sgd_run', 'module', 'python', 'scheduler', 'tensor', 'vector', 'whole_module']
  configure_file(input: 'fixtures/torch' / name + '.pt', output: '@PLAINNAME@', command: ['cp', '@INPUT@', '@OUTPUT@'])
endforeach
