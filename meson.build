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

# Only what the public headers declare is exported: they alone switch visibility on.
library_options = {
  'include_directories': [public_headers, private_headers],
  'gnu_symbol_visibility': 'inlineshidden',
}
exports = '-Wl,--version-script,' + meson.current_source_dir() / 'packaging/exports.map'
# See core/local_statics.cpp.
local_statics = '-Wl,--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort'
# `dlclose` leaves a library loaded, since its threads and the destructors of their state would outlive it.
library_link_args = [exports, local_statics, '-Wl,-z,nodelete']

# Each room adds to these.
sources = []
dependencies = [fmt, threads]

subdir('core')
subdir('cache')
subdir('kernels')
subdir('compiler')
subdir('dispatch')
subdir('engine')
subdir('ops')
subdir('hooks')
subdir('tracing')
subdir('nn')

# libastern looks for it in its own folder.
generator = shared_library('astern-generator', generator_sources,
  dependencies: llvm,
  link_args: [exports, '-Wl,-z,nodelete'],
  install: true,
  kwargs: library_options,
)

libastern = shared_library('astern', sources,
  # Every op reads thread-locals. They take a few hundred bytes, which fit the room that glibc keeps for `dlopen`.
  cpp_args: '-ftls-model=initial-exec',
  link_whole: workers,
  dependencies: dependencies,
  # The first tells this build's kernels, on disk and in packs, from any other's. The second makes calls within it direct.
  link_args: ['-Wl,--build-id', '-Wl,-Bsymbolic-functions', library_link_args],
  link_depends: ['packaging/exports.map', generator],
  version: meson.project_version(),
  install: true,
  kwargs: library_options,
)
astern = declare_dependency(link_with: libastern, include_directories: public_headers, dependencies: threads)
astern_torch = declare_dependency(include_directories: 'include/astern-torch', dependencies: astern)
alias_target('libastern', libastern)

subdir('nn/parallel')
subdir('packaging')

if not meson.is_subproject()
  # The tests and one benchmark reach behind the public API, so they link the library's objects rather than the library.
  whole = static_library('whole',
    objects: [libastern.extract_all_objects(recursive: false), generator.extract_all_objects(recursive: false)],
    build_by_default: false,
  )
  internals = [declare_dependency(link_whole: whole, link_with: workers, link_args: ['-Wl,--build-id', local_statics])]
  foreach library : dependencies + llvm
    internals += library.partial_dependency(link_args: true, links: true)
  endforeach

  subdir('examples')
  subdir('bench')
  catch2 = dependency('catch2', include_type: 'system', required: get_option('tests'))
  if catch2.found()
    subdir('test')
  endif
endif
