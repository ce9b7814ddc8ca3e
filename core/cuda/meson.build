# Only the toolkit's headers are needed: its libraries are loaded on first use.
cuda_root = get_option('toolkit')
if cuda_root == '' and get_option('cuda').allowed()
  nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
  cuda_root = nvcc.found() ? import('fs').parent(import('fs').parent(nvcc.full_path())) : '/usr'
endif

# Naming the system's own folder again would upset the standard library's #include_next.
cuda_headers = declare_dependency(compile_args: cuda_root in ['', '/usr'] ? [] : ['-isystem', cuda_root / 'include'])
has_cuda = get_option('cuda').allowed() and cpp.compiles('''
  #include <cublas_v2.h>
  #include <cuda.h>
  #include <nvrtc.h>
  static_assert(CUDA_VERSION >= 12010, "");''', dependencies: cuda_headers, name: 'CUDA Toolkit 12.1 or later')
get_option('cuda').require(has_cuda, error_message: 'no CUDA Toolkit 12.1 or later was found; name it with -Dtoolkit')
has_cudnn = has_cuda and cpp.compiles('''
  #include <cudnn.h>
  static_assert(CUDNN_MAJOR == 9, "");''', dependencies: cuda_headers, name: 'cuDNN 9')
summary({'CUDA': has_cuda, 'cuDNN': has_cudnn}, bool_yn: true)

if has_cuda
  cuda_config = configuration_data({'ASTERN_HAS_CUDNN': has_cudnn})
  cuda_config.set_quoted('ASTERN_CUDA_LIBRARIES', cuda_root / 'lib64')
  configure_file(output: 'config.h', configuration: cuda_config)
  dependencies += cuda_headers
  sources += files('driver.cpp', 'gpu.cpp', 'library.cpp', 'staging.cpp', 'target.cpp')
else
  sources += files('absent.cpp')
endif
