pointwise_tests = files(
  'elementwise_test.cpp',
  'factories_test.cpp',
  'pointwise_test.cpp',
)

# Views, reductions, products and indexing.
structural_tests = files(
  'indexing_test.cpp',
  'products_test.cpp',
  'reductions_test.cpp',
  'views_test.cpp',
)

suites += {'ops': pointwise_tests + structural_tests}
