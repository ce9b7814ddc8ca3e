fashion_mnist = executable('fashion_mnist', 'fashion_mnist.cpp', dependencies: astern)
