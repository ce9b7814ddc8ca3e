# Normalisation, dropout, embedding, attention and recurrence: the ops, and the modules made of them.
suites += {'layers': files(
  'modules_test.cpp',
  'ops_test.cpp',
)}
