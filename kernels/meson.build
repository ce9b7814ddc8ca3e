subdir('generator')

tbb = dependency('tbb', include_type: 'system')
dependencies += [
  dependency('dl'),
  dependency('libhwy', include_type: 'system'),
  dependency('libhwy-contrib', include_type: 'system'),
  dependency('sleef', include_type: 'system'),
  tbb,
]

# It is loaded on first use, from where it was found. Debian keeps its serial build in a folder of its own.
openblas = dependency('openblas').get_variable('libdir') / 'libopenblas.so.0'
openblas = openblas.replace(meson.get_external_property('sys_root', ''), '')

config = configuration_data({'ASTERN_MAKE_MACHINE': 'astern_make_machine_' + generator_hash})
config.set_quoted('ASTERN_GENERATOR', 'libastern-generator.so')
config.set_quoted('ASTERN_OPENBLAS', openblas)
config.set_quoted('ASTERN_VERSION', meson.project_version())
configure_file(output: 'config.h', configuration: config)

workers = static_library('workers', 'cpu/workers.cpp',
  cpp_args: '-fno-sanitize=thread',
  # Unless they are inlined, its atomics are those of some other file, which the sanitizer does see.
  override_options: ['optimization=2'],
  dependencies: tbb,
  kwargs: library_options,
)

sources += files(
  'cpu/arrangement.cpp',
  'cpu/attention/attention.cpp',
  'cpu/attention/emit_scores.cpp',
  'cpu/backend.cpp',
  'cpu/code_cache.cpp',
  'cpu/compile.cpp',
  'cpu/convolution/blocks.cpp',
  'cpu/convolution/convolution.cpp',
  'cpu/convolution/correlation.cpp',
  'cpu/convolution/direct.cpp',
  'cpu/convolution/im2col.cpp',
  'cpu/convolution/weight_gradient.cpp',
  'cpu/convolution/winograd.cpp',
  'cpu/copier.cpp',
  'cpu/emit_gemm.cpp',
  'cpu/emit_math.cpp',
  'cpu/emit_nest.cpp',
  'cpu/emit_op.cpp',
  'cpu/emit_short_rows.cpp',
  'cpu/gemm.cpp',
  'cpu/generation.cpp',
  'cpu/image.cpp',
  'cpu/interpreter.cpp',
  'cpu/ir.cpp',
  'cpu/launch.cpp',
  'cpu/library_code.cpp',
  'cpu/matmul.cpp',
  'cpu/matrix_routines.cpp',
  'cpu/pack.cpp',
  'cpu/pairer.cpp',
  'cpu/parallel.cpp',
  'cpu/partial_sums.cpp',
  'cpu/scan.cpp',
  'cpu/sort.cpp',
  'cpu/spinning_workers.cpp',
  'cpu/stager.cpp',
  'cpu/stopgap.cpp',
  'cpu/target.cpp',
  'linalg/elimination.cpp',
  'linalg/exponential.cpp',
  'linalg/fourier.cpp',
  'linalg/lapack.cpp',
  'linalg/routines.cpp',
  'loop_nest.cpp',
  'parallel_for.cpp',
  'profiler.cpp',
  'reference/attention.cpp',
  'reference/backend.cpp',
  'reference/lines.cpp',
  'reference/ops.cpp',
  'reference/products.cpp',
  'row_schedule.cpp',
  'summary.cpp',
)

subdir('cuda')
