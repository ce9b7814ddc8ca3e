# The stand-in for LibTorch has a prefix of its own, so that it hides the real one only from those who ask for it.
torch_prefix = 'lib/astern-torch'

install_subdir('../include/astern', install_dir: get_option('includedir'))
install_subdir('../include/astern-torch', install_dir: torch_prefix / 'include', strip_directory: true)

meson.override_dependency('astern', astern)
meson.override_dependency('astern-torch', astern_torch)

pkgconfig = import('pkgconfig')
pkgconfig.generate(libastern,
  description: 'Automatic differentiation for C++, with a compiled backward pass',
  libraries: '-pthread',
)
pkgconfig.generate(
  name: 'astern-torch',
  description: 'astern in place of LibTorch',
  requires: 'astern = ' + meson.project_version(),
  extra_cflags: '-I${prefix}' / torch_prefix / 'include',
  variables: {'torch_prefix': '${prefix}' / torch_prefix},
)

if mpi.found()
  meson.override_dependency('astern-mpi', astern_mpi)
  pkgconfig.generate(
    name: 'astern-mpi',
    description: 'Data-parallel training with astern, over MPI',
    libraries: ['-L${libdir}', '-lastern-mpi'],
    requires: 'astern = ' + meson.project_version(),
  )
endif

prefix = get_option('prefix')
cmake = {
  'VERSION': meson.project_version(),
  'LIBRARY': prefix / get_option('libdir') / import('fs').name(libastern.full_path()),
  'MPI_LIBRARY': mpi.found() ? prefix / get_option('libdir') / import('fs').name(libastern_mpi.full_path()) : '',
  'INCLUDE_DIR': prefix / get_option('includedir'),
  'PACKAGE_DIR': prefix / get_option('libdir') / 'cmake/astern',
  'TORCH_PREFIX': prefix / torch_prefix,
  'TORCH_PACKAGE_DIR': prefix / torch_prefix / 'share/cmake/Torch',
}
foreach name, folder : {
  'asternConfig.cmake': cmake['PACKAGE_DIR'],
  'asternConfigVersion.cmake': cmake['PACKAGE_DIR'],
  'TorchConfig.cmake': cmake['TORCH_PACKAGE_DIR'],
}
  configure_file(input: name + '.in', output: name, configuration: cmake, install_dir: folder)
endforeach
install_data('TorchConfigVersion.cmake', install_dir: cmake['TORCH_PACKAGE_DIR'])
