suites += {'tracing': files('cache_test.cpp', 'segment_test.cpp')}
