# shellcheck shell=bash
# Finds the programs that render, apply and check what is in deploy/. The tests run Helm and Prometheus too.

# shellcheck source=scripts/lib/conda.sh
source "$(dirname "${BASH_SOURCE[0]}")/conda.sh"
# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

find_helm() {
  find_program helm kubernetes-helm=4.2.0
}

find_kubectl() {
  find_program kubectl kubernetes-client=1.34.3
}

# Makes sure that prometheus and promtool are on PATH.
find_prometheus() {
  local bin
  type -P prometheus >/dev/null && type -P promtool >/dev/null && return
  if ! bin=$(debian_bin prometheus); then
    echo "Put prometheus and promtool on PATH, or on Debian 12 let apt-get reach its mirror." >&2
    return 1
  fi
  export PATH=$PATH:$bin
}
