# shellcheck shell=bash
# What every script in ci/ needs.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${KUBEFAULT_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kubefault-ci}

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$*"
  exit 1
}

# cached NAME COMMAND...: prints the folder NAME in the cache, which `COMMAND... FOLDER` fills on first use.
# The folder appears whole or not at all, and parallel callers wait for one another.
cached() {
  local folder=$cache/$1
  shift
  mkdir -p "$cache"
  (
    flock 9
    if [ ! -d "$folder" ]; then
      rm -rf "$folder.partial"
      mkdir "$folder.partial"
      "$@" "$folder.partial" >&2 9>&-
      mv "$folder.partial" "$folder"
    fi
  ) 9>"$folder.lock"
  echo "$folder"
}

# Runs this checkout's kubefault, building it if there is none.
kubefault() {
  local binary=${CARGO_TARGET_DIR:-$repo/target}/debug/kubefault
  [ -x "$binary" ] || cargo build --quiet --workspace --manifest-path "$repo/Cargo.toml"
  "$binary" "$@"
}

# Prints the path of a Kubernetes binary (NAME or NAME@VERSION), fetching it if need be.
tool() { kubefault tools path "$1"; }
