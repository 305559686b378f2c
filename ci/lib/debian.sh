# shellcheck shell=bash
# Programs from Debian's packages. Needs common.sh.

debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the Debian mirror that this machine's apt uses.
debian_mirror() {
  local mirror=${DEBIAN_MIRROR:-}
  if [ -z "$mirror" ] && command -v apt-get >/dev/null; then
    # shellcheck disable=SC2016 # apt expands these.
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
      awk '!found && $1 ~ /^(bookworm|trixie|forky|stable|testing|sid)$/ && $2 ~ /\/debian\/?$/ { found = 1; print $2 }')
  fi
  [ -n "$mirror" ] || die "apt has no Debian source here; install debian-archive-keyring and set DEBIAN_MIRROR to a mirror's URL"
  echo "$mirror"
}

# unpack_debs SUITE FOLDER PACKAGE...: unpacks those packages alone into FOLDER, with their signatures checked.
# The machine's own package lists and installed packages stay as they are.
unpack_debs() {
  local suite=$1 folder=$2 mirror state deb
  shift 2
  mirror=$(debian_mirror)
  state=$folder/.apt
  mkdir -p "$state/lists/partial" "$state/debs"
  echo "deb [signed-by=$debian_keyring] $mirror $suite main" >"$state/sources.list"
  local apt=(apt-get -qq
    -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
    -o Acquire::Languages=none -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false
    -o Acquire::GzipIndexes=false -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" --error-on=any update
  (cd "$state/debs" && "${apt[@]}" download "$@")
  for deb in "$state"/debs/*.deb; do
    dpkg-deb --extract "$deb" "$folder"
  done
  rm -rf "$state"
}

# Installs those of the named packages that the machine lacks.
install_packages() {
  local package missing=() sudo=()
  for package; do
    [ "$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  say "installing ${missing[*]}"
  "${sudo[@]}" apt-get -qq update >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

fill_newer_etcd() {
  say "fetching etcd 3.5 from Debian 13"
  unpack_debs trixie "$1/package" etcd-server
  mv "$1/package/usr/bin/etcd" "$1/etcd"
  rm -rf "$1/package"
  "$1/etcd" --version >/dev/null
}

# Prints a folder that holds etcd 3.5 and nothing else.
newer_etcd() {
  cached etcd-trixie fill_newer_etcd
}
