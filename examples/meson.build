back_end = executable('back_end', 'back_end.cpp', dependencies: astern)
convnet = executable('convnet', 'convnet.cpp', dependencies: astern)
fashion_mnist = executable('fashion_mnist', 'fashion_mnist.cpp', dependencies: astern)
gpt = executable('gpt', 'gpt.cpp', dependencies: astern)
optimizer_in_backward = executable('optimizer_in_backward', 'optimizer_in_backward.cpp', dependencies: astern)
pinn = executable('pinn', 'pinn.cpp', dependencies: astern)
if mpi.found()
  fashion_mnist_mpi = executable('fashion_mnist_mpi', 'fashion_mnist_mpi.cpp', dependencies: astern_mpi)
endif
