# shellcheck shell=bash
# Set-up shared by the scripts beside it, which source it. It prints only to standard error.

set -euo pipefail

root=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}

build_packages=(
  g++ cmake ninja-build
  libsundials-dev libboost-dev libeigen3-dev libhdf5-dev libnlopt-dev
  libfmt-dev libtomlplusplus-dev libcli11-dev nlohmann-json3-dev doctest-dev
  libicu-dev libmagic-dev libpng-dev libarchive-dev zlib1g-dev libsndfile1-dev
)
# Optional: the tests use them if they are there.
# shellcheck disable=SC2034
test_packages=(librandom123-dev libopenmpi-dev openmpi-bin)

without_apt="Where apt's libraries are missing or too old, environment.yml takes them from conda-forge:
    micromamba create -f environment.yml && micromamba activate sgdcast
    export SGDCAST_NO_INSTALL=1"

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# Installs those of the named Debian packages that are missing. It does nothing on other systems, or with
# SGDCAST_NO_INSTALL set, where the libraries may come from modules or conda.
install_packages() {
  if [[ -n ${SGDCAST_NO_INSTALL:-} ]] || ! command -v apt-get >/dev/null; then return; fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 ||
    fail "Could not install them. As root, run:" "    apt-get install ${missing[*]}" \
      "If they are installed in another way, set SGDCAST_NO_INSTALL=1." "$without_apt"
}

# conda_tools NAME PACKAGE...: puts programs from conda-forge first on the PATH, keeping them in the user's cache.
conda_tools() {
  local name=$1 prefix
  shift
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/sgdcast/$name-$(cksum <<<"$*" | cut -d ' ' -f 1)
  if [[ ! -e $prefix/complete ]]; then
    command -v micromamba >/dev/null || fail "This needs $*. Install micromamba, which will then fetch them."
    echo "Installing $* in $prefix" >&2
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2
    touch "$prefix/complete"
  fi
  PATH=$prefix/bin:$PATH
}

# configure PRESET [CMAKE OPTION]...
configure() {
  local log
  install_packages "${build_packages[@]}"
  log=$(cd "$root" && cmake --preset "$@" 2>&1) ||
    fail "$log" "" \
      "sgdcast needs a C++20 compiler (GCC 12 or later), CMake 3.22, Ninja, SUNDIALS 6.4, Eigen 3.4," \
      "HDF5 1.10.7 with its high-level library, Boost's headers, NLopt, fmt, toml++, CLI11, nlohmann-json," \
      "ICU, libmagic 5.40, libpng, libarchive, zlib, libsndfile and doctest. On Debian 12 they are:" \
      "    ${build_packages[*]}" "$without_apt"
}

# configure_with_python FOLDER [CMAKE OPTION]...
# The release build with the Python module. CMake keeps what it found of another Python unless told to forget it.
python=${PYTHON:-/usr/bin/python3}
configure_with_python() {
  configure release -U 'Python_*' -U '_Python_*' -DSGDCAST_TESTS=ON -DSGDCAST_PYTHON=ON -DPython_EXECUTABLE="$python" \
    -B "$@"
}

# build PRESET [TARGET]...: everything, unless targets are named.
build() {
  local preset=$1
  shift
  (cd "$root" && cmake --build --preset "$preset" --parallel "$jobs" --target "${@:-all}" >&2)
}
