sources += files(
  'composite.cpp',
  'eager.cpp',
  'pending.cpp',
  'prim.cpp',
  'recorder.cpp',
  'rematerialisation.cpp',
  'splice.cpp',
  'subprogram.cpp',
  'tape.cpp',
  'tape_list.cpp',
  'tape_log.cpp',
  'tape_program.cpp',
)
