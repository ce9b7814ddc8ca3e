# Writes a tiny data set into the folder $data.

bytes() { printf '%b' "$(printf '\\x%02x' "$@")"; }

# write_part NAME COUNT: images that are black for label 0 and white for label 1, by turns. COUNT is even, below 256.
write_part() {
  local pair pairs=$(($2 / 2)) black white
  printf -v black '\\x00%.0s' {1..784}
  printf -v white '\\xff%.0s' {1..784}
  {
    bytes 0 0 8 3 0 0 0 "$2" 0 0 0 28 0 0 0 28
    for ((pair = 0; pair < pairs; ++pair)); do printf '%b' "$black$white"; done
  } | gzip >"$data/$1-images-idx3-ubyte.gz"
  {
    bytes 0 0 8 1 0 0 0 "$2"
    for ((pair = 0; pair < pairs; ++pair)); do printf '\x00\x01'; done
  } >"$data/$1-labels-idx1-ubyte"
}
