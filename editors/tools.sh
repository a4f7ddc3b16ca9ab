# shellcheck shell=bash
# Sourced in editors/. Installs the editors, the browser and the linters, and puts them on the PATH.
export ORT_DISABLE_TELEMETRY=1
cache=${XDG_CACHE_HOME:-$HOME/.cache}/attune-editors
packages=(nvim=0.12 helix=25.07 code-server=4.114 actionlint shellcheck selene tmux)

if ! command -v "${CHROMIUM:-chromium}" > /dev/null || ! command -v ps > /dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [[ $EUID == 0 ]] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core procps > /dev/null
fi

if [[ $(cat "$cache/tools/packages" 2> /dev/null) != "${packages[*]}" ]]; then
  rm -rf "$cache/tools"
  if conda=$(type -P micromamba || type -P mamba || type -P conda); then
    "$conda" create -y -q -p "$cache/tools" --override-channels -c conda-forge "${packages[@]}" > /dev/null
  else
    python3 -m pip install --quiet --upgrade --target "$cache/rattler" py-rattler
    PYTHONPATH=$cache/rattler python3 conda-install.py "$cache/tools" "${packages[@]}"
  fi
  echo "${packages[*]}" > "$cache/tools/packages"
fi

# code-server brings a Node.js, which serves if the machine has none.
PATH=$PATH:$cache/tools/bin
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund --loglevel=error
export PATH=$cache/tools/bin:$PATH
