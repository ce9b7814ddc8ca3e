suites += {'hooks': files(
  'bucket_test.cpp',
  'ordinary_test.cpp',
  'traced_test.cpp',
)}
