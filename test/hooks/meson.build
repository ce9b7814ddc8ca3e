suites += {'hooks': files(
  'ordinary_test.cpp',
  'traced_test.cpp',
)}
