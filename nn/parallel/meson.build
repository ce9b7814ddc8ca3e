# A library of its own, so that only the programs that use it need MPI. That is called through its C interface.
mpi = dependency('ompi-c', 'mpich', include_type: 'system', required: get_option('mpi'))
has_nccl = mpi.found() and has_cuda and cpp.has_header('nccl.h', dependencies: cuda_headers)
summary({'MPI': mpi.found(), 'NCCL': has_nccl}, bool_yn: true)
if not mpi.found()
  subdir_done()
endif
mpi = declare_dependency(dependencies: mpi, compile_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'])

parallel_sources = files(
  'agreement.cpp',
  'collectives.cpp',
  'communicator.cpp',
  'distributed_data_parallel.cpp',
  'drift.cpp',
  'group.cpp',
  'mpi_calls.cpp',
  has_nccl ? 'nccl_link.cpp' : 'nccl_absent.cpp',
  'grad_reducer.cpp',
  'replicated_tensors.cpp',
  'world.cpp',
)
# It reaches libastern through the public API alone, and so has its own copy of these few helpers.
helpers = files('../../core/check.cpp', '../../core/fork.cpp', '../../core/local_statics.cpp')
if has_nccl
  helpers += files('../../core/cuda/driver.cpp', '../../core/cuda/library.cpp', '../../core/shared_library.cpp')
endif

libastern_mpi = shared_library('astern-mpi', parallel_sources, helpers,
  dependencies: [astern, fmt, mpi, xxhash, has_nccl ? cuda_headers : []],
  link_args: library_link_args,
  link_depends: '../../packaging/exports.map',
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
  kwargs: library_options,
)
astern_mpi = declare_dependency(link_with: libastern_mpi, dependencies: astern)
