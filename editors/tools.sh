# shellcheck shell=bash
# Sourced in editors/. Installs the editors, the browser and the linters, and puts them on the PATH.
export ORT_DISABLE_TELEMETRY=1
cache=${XDG_CACHE_HOME:-$HOME/.cache}/attune-editors

if ! command -v "${CHROMIUM:-chromium}" > /dev/null || ! command -v ps > /dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [[ $EUID == 0 ]] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core procps > /dev/null
fi

# Makes $cache/FOLDER hold the given conda-forge packages: FOLDER PACKAGE...
install_packages() {
  local folder=$cache/$1 conda
  shift
  [[ $(cat "$folder/packages" 2> /dev/null) != "$*" ]] || return 0
  rm -rf "$folder"
  if conda=$(type -P micromamba || type -P mamba || type -P conda); then
    "$conda" create -y -q -p "$folder" --override-channels -c conda-forge "$@" > /dev/null || return
  else
    python3 -m pip install --quiet --upgrade --target "$cache/rattler" py-rattler
    PYTHONPATH=$cache/rattler python3 conda-install.py "$folder" "$@" || return
  fi
  echo "$*" > "$folder/packages"
}

install_packages tools nvim=0.12 helix=25.07 actionlint=1.7 shellcheck=0.11 selene=0.29 tmux=3.6a
# 4.114 is conda-forge's newest. It runs only on Node.js 22, so it has a folder of its own, last on the PATH.
install_packages code-server code-server=4.114
export PATH=$cache/tools/bin:$PATH:$cache/code-server/bin
if ! node -e 'process.exit(parseInt(process.versions.node) < 26 ? 1 : 0)'; then
  install_packages node nodejs=26
  PATH=$cache/node/bin:$PATH
fi

[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund --loglevel=error
