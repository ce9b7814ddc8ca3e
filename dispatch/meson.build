sources += files(
  'composite.cpp',
  'eager.cpp',
  'prim.cpp',
  'recorder.cpp',
  'splice.cpp',
)
