# Tests spend their time in the library, so they are built without optimisation.
test_options = ['optimization=0']
test_dependencies = [internals, workloads_alone, catch2, fmt, zlib]

test_support = static_library('test_support', files(
    'support/backends.cpp',
    'support/main.cpp',
    'support/op_table.cpp',
  ),
  dependencies: test_dependencies,
  override_options: test_options,
  build_by_default: false,
)

# Tests share kernels with each other, and leave the user's own folder alone.
test_environment = {'ASTERN_CACHE_DIR': meson.current_build_dir() / 'kernel-cache'}
add_test_setup('default', env: test_environment, is_default: true)

# Each folder adds the sources of one test program.
suites = {}
subdir('core')
subdir('cache')
subdir('kernels')
subdir('compiler')
subdir('engine')
subdir('ops')
subdir('hooks')
subdir('tracing')
subdir('workloads')
subdir('nn')

test_program = {'link_with': test_support, 'override_options': test_options, 'build_by_default': false}
programs = {}
threaded = ['compile', 'core', 'data', 'engine', 'files', 'kernels', 'large_models', 'tracing']
foreach name, suite_sources : suites
  programs += {name: executable(name + '_test', suite_sources, dependencies: test_dependencies, kwargs: test_program)}
  test(name, programs[name], suite: name in threaded ? ['threaded'] : [], timeout: 1200)
endforeach
benchmark('many_large_models', programs['large_models'], args: '[long]', timeout: 2400)

subdir('lifetimes')
subdir('trust')
if has_cuda
  subdir('cuda')
endif
if mpi.found()
  subdir('parallel')
endif

libraries = mpi.found() ? [libastern, libastern_mpi] : [libastern]
test('manual', find_program('manual/check'), args: [libastern, cpp.cmd_array()], depends: libraries, suite: 'outside', timeout: 600)
test('fashion_mnist', find_program('examples/fashion_mnist'), args: [fashion_mnist, convnet, back_end], timeout: 300)
test('gaussian_process', find_program('examples/gaussian_process'), args: gaussian_process, timeout: 300)
test('gpt', find_program('examples/gpt'), args: gpt, timeout: 300)
test('llama', find_program('examples/llama'), args: llama, timeout: 300)
test('optimizer_in_backward', find_program('examples/optimizer_in_backward'), args: optimizer_in_backward, timeout: 300)
test('pinn', find_program('examples/pinn'), args: pinn, timeout: 300)
test('environment', find_program('environment/check'),
  args: executable('environment_user', 'environment/user.cpp',
    dependencies: astern,
    override_options: test_options,
    build_by_default: false,
  ),
  timeout: 300,
)
test('processes', find_program('cache/processes'),
  args: [
    executable('trainer', 'cache/trainer.cpp', dependencies: astern, override_options: test_options, build_by_default: false),
    libastern,
  ],
  timeout: 300,
)
test('shipping', find_program('shipping/check'),
  args: [
    executable('game', 'shipping/game.cpp', dependencies: astern, override_options: test_options, build_by_default: false),
    libastern,
  ],
  timeout: 600,
)
test('interpreter', programs['kernels'], args: '[code]', env: {'ASTERN_PACK_ONLY': '1'}, timeout: 600)
test('bench', find_program('bench_smoke'), args: meson.project_build_root(), depends: [bench_step, bench_peak], timeout: 300)
test('exports', find_program('exports'), args: [cpp.cmd_array()[-1], libraries], suite: 'outside')
test('install', find_program('install/check'),
  args: [meson.project_build_root(), get_option('prefix'), get_option('prefix') / get_option('libdir'), cpp.cmd_array()],
  suite: 'outside',
  depends: libraries,
  timeout: 600,
)
