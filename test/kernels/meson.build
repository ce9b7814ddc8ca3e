# suites += {'kernels': files()}
