pointwise_tests = files(
  'activations_test.cpp',
)

# Views, reductions, products and indexing.
structural_tests = files(
)

suites += {'ops': pointwise_tests + structural_tests}
