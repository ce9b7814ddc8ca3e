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

# Convolution, pooling, padding and resizing, with their layers.
suites += {'spatial': files('spatial_test.cpp', '../nn/spatial_layers_test.cpp')}
suites += {'composites': files('composites_test.cpp', 'large_inputs_test.cpp', 'ordering_test.cpp')}
suites += {'narrow': files('narrow_test.cpp', '../tracing/autocast_test.cpp')}
suites += {'extremes': files('extremes_of_arguments_test.cpp')}
suites += {'science': files('../engine/libtorch_names_test.cpp', 'science_test.cpp', 'signal_test.cpp', 'solvers_test.cpp')}
