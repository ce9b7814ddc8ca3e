sources += files(
  'composite.cpp',
  'dataflow.cpp',
  'eager.cpp',
  'indexing.cpp',
  'operation.cpp',
  'prim.cpp',
  'recorder.cpp',
)
