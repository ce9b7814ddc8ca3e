back_end = executable('back_end', 'back_end.cpp', dependencies: astern)
convnet = executable('convnet', 'convnet.cpp', dependencies: astern)
fashion_mnist = executable('fashion_mnist', 'fashion_mnist.cpp', dependencies: astern)
gaussian_process = executable('gaussian_process', 'gaussian_process.cpp', dependencies: astern)
gpt = executable('gpt', 'gpt.cpp', dependencies: astern)
pcre2 = dependency('libpcre2-8', include_type: 'system', required: get_option('tests'))
if pcre2.found()
  llama = executable('llama', 'llama.cpp', dependencies: [astern, pcre2, dependency('nlohmann_json', include_type: 'system')])
endif
optimizer_in_backward = executable('optimizer_in_backward', 'optimizer_in_backward.cpp', dependencies: astern)
pinn = executable('pinn', 'pinn.cpp', dependencies: astern)
if mpi.found()
  fashion_mnist_mpi = executable('fashion_mnist_mpi', 'fashion_mnist_mpi.cpp', dependencies: astern_mpi)
endif
