# Normalisation, dropout, embedding, attention and recurrence: the ops, and the modules made of them.
suites += {'layers': files(
  'attention_test.cpp',
  'modules_test.cpp',
  'ops_test.cpp',
)}
