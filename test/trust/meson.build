trust_program = {'dependencies': test_dependencies} + test_program

trust_test = executable('trust_test', files(
    'fuzz/cache_entry.cpp',
    'fuzz/idx.cpp',
    'fuzz/pickle.cpp',
    'fuzz/replay_test.cpp',
    'fuzz/safetensors.cpp',
    'large_test.cpp',
    'limits_test.cpp',
    'text_test.cpp',
  ),
  kwargs: trust_program,
)
test('trust', trust_test, workdir: meson.project_source_root(), timeout: 600)

# The linker sends the library's calls of these to seams.cpp.
seams = []
foreach symbol : [
  '_ZN6astern6memory5BlockC1ElNS_6DeviceEb',
  '_ZN6astern7kernels3cpu7compileB5cxx11ERKNS1_2ir7ListingENS1_6TargetE',
  '_ZN6astern7kernels3cpu5ImageC1ESt17basic_string_viewIcSt11char_traitsIcEE',
  'fsync',
  'mkdir',
  'renameat',
  'write',
]
  seams += '-Wl,--wrap=' + symbol
endforeach
test('faults', executable('faults_test', 'faults_test.cpp', 'seams.cpp', link_args: seams, kwargs: trust_program), timeout: 1200)

# Its loops run billions of times, so it alone is optimised.
accuracy_test = executable('accuracy_test', 'accuracy_test.cpp', kwargs: trust_program + {'override_options': []})
test('accuracy', accuracy_test, timeout: 600)

# Meson keeps these out of an ordinary run.
benchmark('every_float32', accuracy_test, args: '[long]', env: test_environment, verbose: true, timeout: 0)
benchmark('large_tensors', trust_test, args: '[long]', env: test_environment, verbose: true, timeout: 0)
