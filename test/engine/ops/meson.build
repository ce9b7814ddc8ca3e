pointwise_tests = files(
)

# Views, reductions, products and indexing.
structural_tests = files(
)
