# shellcheck shell=bash
# Finds a Rust toolchain that can build plugins.

# shellcheck source=scripts/lib/conda.sh
source "$(dirname "${BASH_SOURCE[0]}")/conda.sh"

# with_wasm COMMAND...
# Runs a command with that toolchain first on PATH. Its cargo would otherwise run the host's rustc.
with_wasm() {
  PATH=${TRANCHE_WASM_BIN:+$TRANCHE_WASM_BIN:}$PATH "$@"
}

has_wasm_target() {
  local libraries
  libraries=$(with_wasm rustc --print target-libdir --target wasm32-unknown-unknown) && [[ -d $libraries ]]
}

# Makes sure that with_wasm has the target. If that takes a second toolchain, exports its bin folder as
# TRANCHE_WASM_BIN.
find_wasm() {
  local packages=(rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0)
  has_wasm_target && return
  if type -P rustup >/dev/null; then
    echo "Adding the wasm32-unknown-unknown target with rustup" >&2
    rustup target add wasm32-unknown-unknown && has_wasm_target && return
  fi
  if ! TRANCHE_WASM_BIN=$(conda_bin rust-wasm-1.96.0 "${packages[@]}"); then
    cat >&2 <<EOF
Plugins need Rust's wasm32-unknown-unknown target. Do one of these, and run this again:
  - rustup target add wasm32-unknown-unknown
  - set TRANCHE_WASM_BIN to the bin folder of a toolchain that has it;
  - install micromamba, mamba or conda, and let it reach conda-forge for: ${packages[*]}
EOF
    return 1
  fi
  export TRANCHE_WASM_BIN
}
