suites += {'workloads': files('workloads_test.cpp')}
