# A library of its own, so that only the programs that use it need MPI. That is called through its C interface.
mpi = dependency('ompi-c', 'mpich', include_type: 'system', required: get_option('mpi'))
has_nccl = mpi.found() and has_cuda and cpp.has_header('nccl.h', dependencies: cuda_headers)
summary({'MPI': mpi.found(), 'NCCL': has_nccl}, bool_yn: true)
if not mpi.found()
  subdir_done()
endif
mpi = declare_dependency(dependencies: mpi, compile_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'])

libastern_mpi = shared_library('astern-mpi', files(
    'agreement.cpp',
    'channel.cpp',
    'collectives.cpp',
    'distributed_data_parallel.cpp',
    'group.cpp',
    'mpi_calls.cpp',
    has_nccl ? 'nccl_link.cpp' : 'nccl_absent.cpp',
    'reducer.cpp',
    'world.cpp',
  ),
  include_directories: private_headers,
  dependencies: [astern, fmt, mpi, xxhash, has_nccl ? cuda_headers : []],
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
astern_mpi = declare_dependency(link_with: libastern_mpi, dependencies: astern)
