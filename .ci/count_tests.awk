# Totals Meson's testlog.json, which has a line for each test program. A Catch2 program counts as its test cases, and a
# script as one. Fails if any failed or none ran.

function number_in(text, pattern) {
  if (!match(text, pattern)) return 0
  text = substr(text, RSTART, RLENGTH)
  gsub(/[^0-9]/, "", text)
  return text + 0
}

/"result": "SKIP"/ { next }

{
  good = bad = 0
  succeeded = /"result": "OK"/
  if (match($0, /All tests passed \([^)]*\)/)) {
    good = number_in(substr($0, RSTART, RLENGTH), "[0-9]+ test case")
  } else if (match($0, /test cases: [^\\]*/)) {
    summary = substr($0, RSTART, RLENGTH)
    good = number_in(summary, "[0-9]+ passed")
    bad = number_in(summary, "[0-9]+ failed")
  } else if (succeeded && !/No tests ran/) {
    good = 1
  }
  passed += good
  # A program that crashes or times out fails, whatever it printed first.
  failed += (succeeded || bad > 0) ? bad : 1
}

END {
  printf "%d passed, %d failed\n", passed, failed
  exit failed > 0 || passed == 0
}
