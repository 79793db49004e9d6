# shellcheck shell=bash
# What the scripts share. Sourcing this moves to the top of the checkout.

set -euo pipefail
caller_folder=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# shellcheck source=scripts/conda.sh
source scripts/conda.sh

build_folder=build
route_options=()

# Open MPI refuses to start without an ssh client, even on one host.
build_packages=(
  g++ cmake ninja-build pkgconf libcaf-dev libopenmpi-dev openmpi-bin openssh-client libcereal-dev
  libcli11-dev libtomlplusplus-dev nlohmann-json3-dev libfmt-dev libfast-float-dev zlib1g-dev
  libzstd-dev libxxhash-dev libhwy-dev libeigen3-dev python3 wordnet-base
)
# What CPack needs to find the packages that a binary depends on.
packaging_packages=(dpkg-dev file)
test_packages=(
  "${packaging_packages[@]}" groff-base
  make libgtest-dev libgmock-dev librapidcheck-dev libmuparser-dev python3-pytest python3-numpy git
  iproute2 librandom123-dev
)

say() {
  printf '%s\n' "$*" >&2
}

die() {
  say "$@"
  exit 2
}

# need_packages PACKAGE...: installs those of the Debian packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "This system has no apt. The build needs its equivalents of these Debian packages:"
    say "  $*"
    say "Or scripts/demo --conda openmpi gets them from conda-forge, without root."
    return
  fi
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
  for package in "$@"; do
    if [[ $(dpkg-query -W -f='${db:Status-Status} ' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "Use scripts/demo --conda openmpi, or as root run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  say "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${apt[@]}" -qq update >&2 || say "Some package lists could not be updated."
  "${apt[@]}" -qq install -y --no-install-recommends "${missing[@]}" >&2
}

need_build_packages() {
  need_packages "${build_packages[@]}" "$@"
}

# choose_route [--conda MPI]: gets what a build needs, from Debian or else from conda-forge.
choose_route() {
  if (($# == 0)); then
    need_build_packages
  elif (($# == 2)) && [[ $1 == --conda && $2 =~ ^(openmpi|mpich)$ ]]; then
    build_folder=build/conda-$2
    enter_conda "$2" "$build_folder"
    route_options+=(-B "$build_folder")
  else
    die "usage: scripts/$(basename "$0") [--conda openmpi|mpich]"
  fi
}

# shellcheck disable=SC2120 # Some callers need no more packages.
need_test_packages() {
  need_build_packages "${test_packages[@]}" "$@"
}

# Prints how many compilers to run at once: one for each core, if each can have 1.5 GB.
build_jobs() {
  if [[ -n ${CMAKE_BUILD_PARALLEL_LEVEL:-} ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  local cores bytes file limit jobs
  cores=$(nproc)
  bytes=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
  for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    limit=$(cat "$file" 2>/dev/null) || continue
    if [[ $limit =~ ^[0-9]+$ ]] && ((limit < bytes)); then
      bytes=$limit
    fi
  done
  jobs=$((bytes / 1500000000))
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# configure PRESET [OPTION]...
configure() {
  CMAKE_BUILD_PARALLEL_LEVEL=$(build_jobs) cmake --preset "$@" "${route_options[@]}" --log-level=WARNING >/dev/null
}

# compile PRESET [OPTION]...
compile() {
  local from=(--preset "$1")
  [[ $build_folder == build ]] || from=("$build_folder")
  cmake --build "${from[@]}" "${@:2}" --parallel "$(build_jobs)" >&2
}

need_glosses() {
  [[ -f build/data/glosses.vw ]] && return
  mkdir -p build/data
  local wordnet
  wordnet=$(wordnet_folder)
  scripts/make-glosses --wordnet "$wordnet" build/data/glosses.vw >&2
}

# need_venv FOLDER REQUIREMENTS: makes a Python environment, unless it has these pins already.
need_venv() {
  cmp -s "$2" "$1/requirements.txt" && return
  say "Installing $2 into $1"
  python3 -m venv --clear "$1" >&2
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check -r "$2" >&2
  cp "$2" "$1/requirements.txt"
}

# Prints a path that the user gave, as seen from the top of the checkout.
from_caller() {
  (top=$PWD && cd "$caller_folder" && realpath -e --relative-to="$top" -- "$1")
}
