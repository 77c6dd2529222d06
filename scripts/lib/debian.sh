# shellcheck shell=bash
# Unpacks programs from Debian into a cache outside the repository.

# debian_bin PACKAGE
# Prints the bin folder of a Debian package that is unpacked in the cache. Installing it would need root, and would
# start its service.
debian_bin() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tranche/$1
  local apt=(apt-get --quiet --option "Dir::State::Lists=$prefix/apt" --option "Dir::Cache=$prefix/apt")
  if [[ ! -e $prefix/.complete ]]; then
    type -P apt-get >/dev/null || return 1
    echo "Unpacking Debian's $1 into $prefix" >&2
    rm -rf "$prefix"
    mkdir -p "$prefix/apt/partial"
    (cd "$prefix/apt" && "${apt[@]}" update && "${apt[@]}" download "$1" && dpkg-deb --extract ./*.deb ..) >&2 || return 1
    rm -rf "$prefix/apt"
    touch "$prefix/.complete"
  fi
  echo "$prefix/usr/bin"
}
