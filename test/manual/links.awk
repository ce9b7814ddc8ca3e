# Fails unless each local link in the given pages leads to a file, and to a heading there if it names one.

# GitHub's name for a heading.
function anchor_of(heading) {
  sub(/^#+ +/, "", heading)
  heading = tolower(heading)
  gsub(/[^a-z0-9_ -]/, "", heading)
  gsub(/ /, "-", heading)
  return heading
}

function has_anchor(path, anchor,    line, in_block, found) {
  while ((getline line < path) > 0) {
    if (line ~ /^ *```/) in_block = !in_block
    if (!in_block && line ~ /^#+ / && anchor_of(line) == anchor) found = 1
  }
  close(path)
  return found
}

function fail(why) {
  print FILENAME ":" FNR ": " why
  failed = 1
}

function check(target,    parts, path) {
  if (target ~ /^[a-z]+:/) return
  split(target, parts, "#")
  path = "./" FILENAME
  if (parts[1] != "") {
    sub(/[^\/]*$/, "", path)
    path = path parts[1]
  }
  if (target ~ /'/ || system("test -e '" path "'")) fail("there is no " parts[1])
  else if (parts[2] != "" && !has_anchor(path, parts[2])) fail("there is no heading for " target)
}

FNR == 1 { inside = 0 }

/^ *```/ { inside = !inside }

!inside {
  rest = $0
  gsub(/`[^`]*`/, "", rest)
  while (match(rest, /\]\([^)]+\)/)) {
    target = substr(rest, RSTART + 2, RLENGTH - 3)
    rest = substr(rest, RSTART + RLENGTH)
    check(target)
  }
}

END { exit failed }
