# shellcheck shell=bash
# Finds or installs what the tests of the page need.

# Installs Playwright, axe and TypeScript in tests/browser, unless they are as its lock file has them.
find_node_modules() {
  [[ tests/browser/node_modules/.package-lock.json -nt tests/browser/package-lock.json ]] && return
  if ! type -P npm >/dev/null; then
    echo "Install Node.js 20 or later, with npm. The tests of the page need it." >&2
    return 1
  fi
  npm ci --prefix tests/browser --ignore-scripts --no-audit --no-fund >&2
}

# Sets CHROMIUM. It needs too many libraries to be unpacked into a cache, so only root has it installed.
find_browser() {
  local names=(chromium chromium-browser google-chrome)
  find_node_modules
  CHROMIUM=${CHROMIUM:-$(type -P "${names[@]}" | head -n 1 || true)}
  if [[ -z $CHROMIUM && $EUID == 0 ]] && type -P apt-get >/dev/null; then
    echo "Installing Debian's chromium" >&2
    apt-get --quiet update >&2
    DEBIAN_FRONTEND=noninteractive apt-get --quiet install --yes --no-install-recommends chromium fonts-dejavu-core >&2
    CHROMIUM=$(type -P chromium)
  fi
  if [[ -z $CHROMIUM ]]; then
    echo "Put one of these on PATH, or name it in CHROMIUM: ${names[*]}" >&2
    return 1
  fi
  export CHROMIUM
}
