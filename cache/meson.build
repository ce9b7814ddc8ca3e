xxhash = dependency('libxxhash', include_type: 'system')
dependencies += xxhash

sources += files(
  'lru.cpp',
  'offsets.cpp',
  'pack_file.cpp',
  'programs.cpp',
  'signature.cpp',
  'store.cpp',
  'key_lock.cpp',
)
