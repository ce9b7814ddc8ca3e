sources += files(
  'cpu/backend.cpp',
  'reference/backend.cpp',
  'reference/ops.cpp',
  'schedule.cpp',
)
