suites += {'tracing': files('boundary_test.cpp', 'cache_test.cpp', 'segment_test.cpp')}
