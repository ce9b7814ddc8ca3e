# These use only the public API, and no test framework.
workload_sources = files('source.cpp', 'workloads.cpp')

suites += {'workloads': workload_sources + files('workloads_test.cpp')}
