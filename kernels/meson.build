# Meson knows only the versioned names of llvm-config that were out when it was released, so look for it here.
llvm_config_names = ['llvm-config']
foreach version : range(19, 31)
  llvm_config_names += 'llvm-config-@0@'.format(version)
endforeach
has_llvm = false
foreach name : llvm_config_names
  llvm_config = find_program(name, required: false)
  has_llvm = llvm_config.found() and llvm_config.version().version_compare('>=19')
  if has_llvm
    break
  endif
endforeach
if not has_llvm
  error('LLVM 19 or later is needed, and no llvm-config for it is on the PATH. On Debian, install llvm-19-dev.')
endif
llvm = declare_dependency(
  compile_args: ['-isystem', run_command(llvm_config, '--includedir', check: true).stdout().strip()],
  link_args: run_command(llvm_config, '--link-shared', '--ldflags', '--libs', check: true).stdout().split(),
)

tbb = dependency('tbb', include_type: 'system')
dependencies += [
  llvm,
  dependency('dl'),
  dependency('libhwy', include_type: 'system'),
  dependency('libhwy-contrib', include_type: 'system'),
  dependency('sleef', include_type: 'system'),
  tbb,
]

# It is loaded on first use, from where it was found. Debian keeps its serial build in a folder of its own.
openblas = dependency('openblas').get_variable('libdir') / 'libopenblas.so.0'
configure_file(output: 'openblas_path.h', configuration: {'ASTERN_OPENBLAS': '"@0@"'.format(openblas)})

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
  'cpu/ir.cpp',
  'cpu/jit.cpp',
  'cpu/launch.cpp',
  'cpu/matmul.cpp',
  'cpu/matrix_routines.cpp',
  'cpu/pairer.cpp',
  'cpu/parallel.cpp',
  'cpu/partial_sums.cpp',
  'cpu/scan.cpp',
  'cpu/sort.cpp',
  'cpu/spinning_workers.cpp',
  'cpu/stager.cpp',
  'cpu/stopgap.cpp',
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
