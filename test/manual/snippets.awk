# Finds a place for each C++ block in the given pages, and fails if one has none. Run it from the checkout's root.
#
# An excerpt is compared with its file here. Each program gets a folder under `out`, with its blocks and the text that
# it should print, and a line in `out`/programs: where the manual has it, that folder, and the file to compile.
# `contexts` lists the files that blocks may be run in. Each must be used.

function fail(where, why) {
  print where ": " why
  failed = 1
}

function without_indents(text) {
  text = "\n" text
  gsub(/\n +/, "\n", text)
  return text
}

function contents(path,    text, line) {
  while ((getline line < path) > 0) text = text line "\n"
  close(path)
  return text
}

function append(path, text) {
  printf "%s", text >> path
  close(path)
}

# With no `source`, that is the folder's own main.cpp.
function new_program(source,    folder) {
  folder = out "/" ++num_programs
  system("mkdir '" folder "'")
  append(folder "/expected", "")
  append(out "/programs", place "\t" folder "\t" (source == "" ? "main.cpp" : source) "\n")
  return folder
}

# So that the compiler's errors point into the page.
function numbered(text) { return "#line " (first_line + 1) " \"" FILENAME "\"\n" text }

function check_excerpt(path) {
  if (!index(without_indents(contents(path)), without_indents(block))) fail(place, "this is not in " path)
}

function add_to_context(path,    name) {
  if (!(path in num_blocks)) return fail(place, "there is no context " path)
  name = "snippet_" ++num_blocks[path] ".inc"
  if (!index(contents(path), "#include \"" name "\"")) return fail(place, path " does not include " name)
  if (!(path in folder_of)) folder_of[path] = new_program(ENVIRON["PWD"] "/" path)
  append(folder_of[path] "/" name, numbered(block))
  awaiting_output = folder_of[path]
}

function place_block(    words) {
  awaiting_output = ""
  split(comment, words, " ")
  if (comment ~ /^<!-- excerpt of [^ ]+ -->$/) {
    check_excerpt(words[4])
  } else if (comment ~ /^<!-- runs in [^ ]+ -->$/) {
    add_to_context(words[4])
  } else if (block ~ /^#include </ && block ~ /\nint main\(/) {
    awaiting_output = new_program("")
    append(awaiting_output "/main.cpp", numbered(block))
  } else {
    fail(place, "this is no whole program, so put <!-- runs in FILE --> or <!-- excerpt of FILE --> on the line above")
  }
}

function end_block() {
  if (language == "cpp") {
    place_block()
  } else if (tolower(language) ~ /^(c|cc|cpp|cxx|c\+\+)$/) {
    fail(place, "mark C++ as cpp, so that it is checked")
  } else if (language == "text" && awaiting_output != "") {
    append(awaiting_output "/expected", block)
    awaiting_output = ""
  }
}

function end_page() {
  if (inside) fail(place, "this block is never closed")
  inside = 0
  awaiting_output = previous = ""
}

BEGIN { for (i = split(contexts, paths, " "); i > 0; --i) num_blocks[paths[i]] = 0 }

FNR == 1 { end_page() }

inside && /^ *```$/ { inside = 0; end_block(); next }

inside { block = block substr($0, indent + 1) "\n"; next }

/^ *```/ {
  inside = 1
  indent = index($0, "`") - 1
  language = substr($0, indent + 4)
  gsub(/^ +| .*/, "", language)
  comment = substr(previous, indent + 1)
  first_line = FNR
  place = FILENAME ":" FNR
  block = previous = ""
  next
}

/^#/ { awaiting_output = "" }

{ previous = $0 }

END {
  end_page()
  for (path in num_blocks) if (!num_blocks[path]) fail(path, "no page uses this")
  exit failed
}
