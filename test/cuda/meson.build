# These run on the emulator. on_card runs the same programs on a real GPU.
subdir('emulator')

emulated = environment({'ASTERN_CACHE_DIR': meson.current_build_dir() / 'kernel-cache', 'ASTERN_CACHE_MB': '512'})
emulated.prepend('LD_LIBRARY_PATH', emulator_folder)
on_emulator = {'env': emulated, 'depends': emulator, 'suite': 'cuda', 'timeout': 2400}

cuda_suites = {
  'device': files('device_test.cpp', 'memory_test.cpp', 'training_test.cpp'),
  'kernels': files('convolution_test.cpp', 'matmul_test.cpp', 'nest_test.cpp', 'scan_test.cpp', 'sort_test.cpp'),
  'process': files('process_test.cpp'),
}
foreach name, suite_sources : cuda_suites
  program = executable(name + '_test', suite_sources, dependencies: [test_dependencies, cuda_headers], kwargs: test_program)
  test('cuda_' + name, program, kwargs: on_emulator)
endforeach

# Each new kernel costs the emulator a run of the C++ compiler, so the whole tables are left to `./run test --long`.
foreach name : ['composites', 'layers', 'modules', 'narrow', 'ops', 'science', 'spatial']
  sample = ['--device', 'cuda', '--sample', '6', '--rng-seed', '1', '[table]']
  test('cuda_' + name, programs[name], args: sample, priority: 1, kwargs: on_emulator)
  benchmark('cuda_whole_' + name, programs[name], args: ['--device', 'cuda', '[table]'], kwargs: on_emulator)
endforeach
test('cuda_random_programs', programs['random_programs'], args: ['--device', 'cuda', '[native]'], kwargs: on_emulator)

test('cuda_emulator',
  executable('emulator_test', emulator_tests,
    dependencies: [test_dependencies, cuda_headers],
    link_with: [test_support, emulator],
    override_options: test_options,
    build_by_default: false,
  ),
  kwargs: on_emulator,
)
