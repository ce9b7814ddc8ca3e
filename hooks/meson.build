sources += files(
  'register.cpp',
)
