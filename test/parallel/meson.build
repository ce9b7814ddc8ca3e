on_ranks = find_program('on_ranks')
parallel_test = executable('parallel_test', files(
    'collectives_test.cpp',
    'drift_test.cpp',
    'ranks.cpp',
    'replica_test.cpp',
    'training_test.cpp',
  ),
  objects: libastern_mpi.extract_objects(parallel_sources),
  dependencies: [test_dependencies, mpi],
  kwargs: test_program,
)

mishap = executable('mishap', 'mishap.cpp', dependencies: [astern_mpi, mpi], override_options: test_options, build_by_default: false)

in_parallel = {'suite': 'parallel', 'timeout': 900}
foreach ranks : ['2', '4']
  test('parallel_' + ranks, on_ranks, args: [ranks, parallel_test], kwargs: in_parallel)
endforeach
test('parallel_mishaps', find_program('mishaps'), args: mishap, kwargs: in_parallel)
test('parallel_example', find_program('example'), args: fashion_mnist_mpi, kwargs: in_parallel)

if has_nccl
  test('cuda_parallel', on_ranks, args: ['2', parallel_test, '--device', 'cuda', '[device]'], kwargs: on_emulator)
endif
