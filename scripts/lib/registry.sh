# shellcheck shell=bash
# Finds the programs that the tests of OCI sources run.

# shellcheck source=scripts/lib/conda.sh
source "$(dirname "${BASH_SOURCE[0]}")/conda.sh"
# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

# Makes sure that docker-registry is on PATH.
find_registry() {
  local bin
  type -P docker-registry >/dev/null && return
  if ! bin=$(debian_bin docker-registry); then
    cat >&2 <<EOF
The tests of OCI sources need docker-registry. Do one of these, and run this again:
  - on Debian or Ubuntu, let apt-get reach its mirror;
  - put the registry program of the CNCF Distribution project on PATH, under the name docker-registry.
EOF
    return 1
  fi
  export PATH=$bin:$PATH
}

# Makes sure that cosign 3 is on PATH. Version 2 lacks flags that the tests use.
find_cosign() {
  local bin package=cosign=3.0.4
  [[ $(cosign version 2>/dev/null) =~ GitVersion:\ +v?3\. ]] && return
  if ! bin=$(conda_bin cosign-3.0.4 "$package"); then
    cat >&2 <<EOF
The tests of signatures need cosign 3. Do one of these, and run this again:
  - put it on PATH;
  - install micromamba, mamba or conda, and let it reach conda-forge for: $package
EOF
    return 1
  fi
  export PATH=$bin:$PATH
}
