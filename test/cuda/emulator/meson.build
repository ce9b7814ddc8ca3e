# Stand-ins for NVIDIA's libraries, under their names, which run kernels on the host. See README.md.
emulator_folder = meson.current_build_dir()
emulator_tests = files('emulator_test.cpp')

emulator_options = {
  'include_directories': [private_headers, public_headers],
  'dependencies': [cuda_headers, threads, cpp.find_library('dl', required: false)],
  # Work in a queue points into these libraries, so they are never unloaded.
  'link_args': ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
  'build_by_default': false,
}

emulator_driver = shared_library('cuda', files(
    'accesses.cpp',
    'barriers.cpp',
    'devices.cpp',
    'entry.cpp',
    'errors.cpp',
    'events.cpp',
    'fiber.cpp',
    'graphs.cpp',
    'heap.cpp',
    'kernel.cpp',
    'memory.cpp',
    'modules.cpp',
    'scheduler.cpp',
    'streams.cpp',
  ),
  soversion: '1',
  kwargs: emulator_options,
)

emulator_nvrtc = shared_library('nvrtc', files('device_compiler.cpp', 'host_compiler.cpp', 'nvrtc.cpp'),
  soversion: (cpp.get_define('CUDA_VERSION', prefix: '#include <cuda.h>', dependencies: cuda_headers).to_int() / 1000).to_string(),
  cpp_args: [
    '-DEMULATOR_TOOLKIT_LIBRARIES="@0@"'.format(cuda_root / 'lib64'),
    # Kernels are checked through GCC's instrumentation, whatever compiles the project. Gold starts faster than ld.
    '-DEMULATOR_COMPILER="@0@"'.format(find_program('g++').full_path()),
    '-DEMULATOR_LINKER="@0@"'.format(find_program('ld.gold', 'ld').full_path()),
  ],
  link_with: emulator_driver,
  kwargs: emulator_options,
)

emulator = [emulator_driver, emulator_nvrtc]

# For each library: its header, the macro there that holds its major version, and the sources of its stand-in.
foreach name, library : {
  'cublas': ['cublas_v2.h', 'CUBLAS_VER_MAJOR', files('cublas.cpp')],
  'cudnn': ['cudnn.h', 'CUDNN_MAJOR', files('convolution.cpp', 'cudnn.cpp', 'cudnn_descriptors.cpp')],
}
  if cpp.has_header(library[0], dependencies: cuda_headers)
    emulator += shared_library(name, library[2],
      soversion: cpp.get_define(library[1], prefix: '#include <@0@>'.format(library[0]), dependencies: cuda_headers),
      link_with: emulator_driver,
      # So that the plain loops are vectorised.
      override_options: ['optimization=3'],
      kwargs: emulator_options,
    )
  endif
endforeach

if has_nccl
  emulator += shared_library('nccl', 'nccl.cpp',
    soversion: cpp.get_define('NCCL_MAJOR', prefix: '#include <nccl.h>', dependencies: cuda_headers),
    link_with: emulator_driver,
    kwargs: emulator_options + {'dependencies': [emulator_options['dependencies'], mpi]},
  )
endif
