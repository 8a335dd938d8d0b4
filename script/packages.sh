# shellcheck shell=bash
# Sourced by the other scripts.

# Installs those of these Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian; make sure that you have its equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    if [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  # Two scripts may come to this at once, and apt would refuse the second.
  local in_turn=(flock script/packages.sh "${as_root[@]}")
  "${in_turn[@]}" apt-get update -qq >&2
  "${in_turn[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}
