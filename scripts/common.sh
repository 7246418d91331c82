# shellcheck shell=bash
# What the scripts in this folder share. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath --canonicalize-missing "${RINGSIDE_BUILD:-$root/build}")

say() { echo "${0##*/}: $*" >&2; }

# usage: fail STATUS MESSAGE
fail() {
  say "$2"
  exit "$1"
}

# Prints the comment that heads the script, and exits, if the first argument asks for it.
offer_help() {
  [[ ${1:-} == --help || ${1:-} == -h ]] || return 0
  sed -n '2,/^set /s/^# \?//p' "$0"
  exit 0
}

# Gets the packages of the groups named: from the system, or failing that from conda-forge, in
# which case the script starts again in that environment.
# usage: provide "GROUP..." [ARGUMENT OF THE SCRIPT...]
provide() {
  local groups conda status=0 environment=$build/environment
  read -ra groups <<<"$1"
  [[ ${RINGSIDE_INSTALL:-yes} == no || -f ${CONDA_PREFIX:-/none}/include/CLI/CLI.hpp ]] && return
  if [[ ! -d $environment ]]; then
    "$root/scripts/install-dependencies" "${groups[@]}" || status=$?
    ((status == 5)) || return "$status"
  fi
  # Moving a configured build to other compilers and libraries would break it.
  if [[ -f $build/CMakeCache.txt && ! -d $environment ]] ||
    ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
    say "trying the libraries that are here; docs/install.md has the ways to do without root"
    return
  fi
  if [[ ! -f $environment/include/CLI/CLI.hpp ]]; then
    say "installing environment.yml from conda-forge into $environment"
    "$conda" env create --yes --prefix "$environment" --file "$root/environment.yml"
  fi
  RINGSIDE_INSTALL=no exec "$conda" run --prefix "$environment" "$0" "${@:2}"
}

# usage: compile TARGET [CMAKE OPTION...]
compile() {
  local options jobs
  read -rd "" -a options <<<"${RINGSIDE_CMAKE_OPTIONS:-}" || true
  if [[ ! -f $build/CMakeCache.txt && ! ${CMAKE_GENERATOR:-} ]] && command -v ninja >/dev/null; then
    options+=(-G Ninja)
  fi
  # A compiler may take 1 GiB.
  jobs=$(awk -v cores="$(nproc)" '/^MemAvailable/ { fit = int($2 / 2^20) + 1
    print (fit < cores ? fit : cores) }' /proc/meminfo)
  cmake -S "$root" -B "$build" "${options[@]}" "${@:2}" >&2
  cmake --build "$build" --target "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$jobs}" >&2
}

# Prints the number of GPUs that CUDA would see.
count_gpus() {
  local present visible
  present=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU ' || true)
  IFS=, read -ra visible <<<"${CUDA_VISIBLE_DEVICES:-}"
  if [[ -v CUDA_VISIBLE_DEVICES ]] && ((${#visible[@]} < present)); then present=${#visible[@]}; fi
  echo "$present"
}
