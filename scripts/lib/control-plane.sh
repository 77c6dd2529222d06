# shellcheck shell=bash
# Finds the programs that the end-to-end tests run.

# shellcheck source=scripts/lib/conda.sh
source "$(dirname "${BASH_SOURCE[0]}")/conda.sh"

# Makes sure that the control plane is in KUBEBUILDER_ASSETS or on PATH, where the tests look for it.
find_control_plane() {
  local packages=(kubernetes-server=1.34.3 etcd) search=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH
  if PATH=$search type -P etcd kube-apiserver kube-controller-manager >/dev/null; then
    return
  fi
  if ! KUBEBUILDER_ASSETS=$(conda_bin kubernetes-1.34.3 "${packages[@]}"); then
    cat >&2 <<EOF
The end-to-end tests need etcd, kube-apiserver and kube-controller-manager. Do one of these, and run this again:
  - put them on PATH, or in a folder named by KUBEBUILDER_ASSETS (setup-envtest has only the first two);
  - install micromamba, mamba or conda, and let it reach conda-forge for: ${packages[*]}
EOF
    return 1
  fi
  export KUBEBUILDER_ASSETS
}
