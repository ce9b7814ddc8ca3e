suites += {'core': core_tests + files('cache_test.cpp', 'store_test.cpp')}
