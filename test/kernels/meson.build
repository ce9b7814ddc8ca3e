suites += {'kernels': files('matmul_test.cpp', 'nest_test.cpp', 'op_test.cpp')}
