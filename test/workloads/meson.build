suites += {'workloads': files('workloads_test.cpp')}
suites += {'large_models': files('large_models_test.cpp')}
