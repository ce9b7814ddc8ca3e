sources += files(
  'buckets.cpp',
  'inlining.cpp',
  'key.cpp',
  'lifting.cpp',
  'module_backward.cpp',
  'module_table.cpp',
  'node_table.cpp',
  'register.cpp',
)
