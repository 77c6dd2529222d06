# shellcheck shell=bash
# Installs programs from conda-forge into a cache outside the repository.

# conda_bin NAME PACKAGE...
# Prints the bin folder of a cached environment with these packages, and makes the environment if need be. NAME must
# change whenever the packages do.
conda_bin() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tranche/$1 installer
  shift
  if [[ ! -e $prefix/.complete ]]; then
    installer=$(type -P micromamba mamba conda | head -n 1 || true)
    [[ -n $installer ]] || return 1
    echo "Installing $* from conda-forge into $prefix" >&2
    # An install that was cut short leaves a folder that the installers refuse.
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return 1
    touch "$prefix/.complete"
  fi
  echo "$prefix/bin"
}

# find_program PROGRAM PACKAGE[=VERSION]
# Makes sure that a program is on PATH.
find_program() {
  local bin
  type -P "$1" >/dev/null && return
  if ! bin=$(conda_bin "${2/=/-}" "$2"); then
    echo "Put $1 on PATH, or install micromamba, mamba or conda, and let it reach conda-forge for: $2" >&2
    return 1
  fi
  export PATH=$PATH:$bin
}
