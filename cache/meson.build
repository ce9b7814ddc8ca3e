dependencies += dependency('libxxhash', include_type: 'system')

sources += files(
  'lru.cpp',
  'programs.cpp',
  'signature.cpp',
  'store.cpp',
  'turn.cpp',
)
