# shellcheck shell=bash
# For a script that has set `program`.

# expect STATUS PATTERN ARGUMENT...
expect() {
  local output status=0
  output=$("$program" "${@:3}" 2>&1) || status=$?
  # shellcheck disable=SC2053
  [[ $status == "$1" && $output == *$2* ]] && return
  printf 'with %s, expected status %s and "%s", but got status %s and:\n%s\n' "${*:3}" "$1" "$2" "$status" "$output"
  exit 1
}
