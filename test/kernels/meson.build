suites += {'kernels': files('convolution_test.cpp', 'matmul_test.cpp', 'nest_test.cpp', 'op_test.cpp', 'parallel_test.cpp', 'profiler_test.cpp')}
