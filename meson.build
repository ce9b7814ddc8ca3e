project('astern', 'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')

# No contraction: a value must come out the same wherever it is computed.
add_project_arguments(cpp.get_supported_arguments('-ffp-contract=off', '-fno-semantic-interposition'), language: 'cpp')

public_headers = include_directories('include')
private_headers = include_directories('.')

fmt = dependency('fmt', include_type: 'system')
threads = dependency('threads')

# Each room adds to these.
sources = []
dependencies = [fmt, threads]

subdir('core')
subdir('cache')
subdir('kernels')
subdir('compiler')
subdir('engine')
subdir('hooks')
subdir('tracing')
subdir('nn')

libastern = shared_library('astern', sources,
  include_directories: [public_headers, private_headers],
  dependencies: dependencies,
  # The first tells this code generator's kernels on disk from any other's. The second makes calls within it direct.
  link_args: ['-Wl,--build-id', '-Wl,-Bsymbolic-functions'],
  version: meson.project_version(),
  install: true,
)
astern = declare_dependency(link_with: libastern, include_directories: public_headers, dependencies: threads)
astern_torch = declare_dependency(include_directories: 'include/astern-torch', dependencies: astern)
alias_target('libastern', libastern)

subdir('nn/parallel')
subdir('packaging')

if not meson.is_subproject()
  subdir('examples')
  subdir('bench')
  catch2 = dependency('catch2', include_type: 'system', required: get_option('tests'))
  if catch2.found()
    subdir('test')
  endif
endif
