project('user', 'cpp', default_options: ['cpp_std=c++20', 'debug=false', 'force_fallback_for=astern'])

executable('user', 'user.cpp', dependencies: dependency('astern', fallback: 'astern'))
executable('torch_user', 'torch_user.cpp', dependencies: dependency('astern-torch', fallback: 'astern'))
