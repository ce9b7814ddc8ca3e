sources += files(
  'compiled_autograd.cpp',
)
