on_ranks = find_program('on_ranks')
parallel_program = {'dependencies': [test_dependencies, astern_mpi, mpi]} + test_program
parallel_test = executable('parallel_test', files(
    'collectives_test.cpp',
    'ranks.cpp',
    'replica_test.cpp',
    'training_test.cpp',
  ),
  # So that its MPI functions, which count traffic, take the place of the real ones.
  export_dynamic: true,
  kwargs: parallel_program,
)

in_parallel = {'suite': 'parallel', 'timeout': 900}
foreach ranks : ['2', '4']
  test('parallel_' + ranks, on_ranks, args: [ranks, parallel_test], kwargs: in_parallel)
endforeach
test('parallel_mishaps', find_program('mishaps'), args: executable('mishap', 'mishap.cpp', kwargs: parallel_program), kwargs: in_parallel)
test('parallel_example', find_program('example'), args: fashion_mnist_mpi, kwargs: in_parallel)

if has_nccl
  test('cuda_parallel', on_ranks, args: ['2', parallel_test, '--device', 'cuda', '[device]'], kwargs: on_emulator)
endif
