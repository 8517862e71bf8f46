#!/bin/bash
# Usage: install-tools.sh demo|test|ci TOOLS_DIRECTORY
# Installs the missing tools of that level, and announces each step first. Debian and Ubuntu packages go to the system,
# through sudo unless run as root. The other tools go to TOOLS_DIRECTORY, whose bin directory belongs on the PATH.
set -euo pipefail
level=$1
tools_directory=$2
PATH=$PATH:$tools_directory/bin

has_program() { command -v "$1" >/dev/null; }

run_as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

is_package_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

is_package_available() { [[ $(LC_ALL=C apt-cache policy "$1") == *"Candidate: "[0-9]* ]]; }

# Installs those of the given packages that this release of the distribution has.
install_packages() {
    local package missing_packages=() available_packages=()
    for package; do is_package_installed "$package" || missing_packages+=("$package"); done
    [ ${#missing_packages[@]} -gt 0 ] || return 0
    if ! has_program apt-get; then
        echo "apt-get is not available. Install the equivalents of these Debian packages: ${missing_packages[*]}" >&2
        return 0
    fi
    # A package that this release lacks would otherwise cause an update, and a password prompt, on every run.
    local attempt_file=$tools_directory/unavailable-packages
    [ "$(cat "$attempt_file" 2>/dev/null)" != "${missing_packages[*]}" ] || return 0

    echo "Installing with apt-get: ${missing_packages[*]}" >&2
    run_as_root apt-get update -qq
    local unavailable_packages=()
    for package in "${missing_packages[@]}"; do
        if is_package_available "$package"; then
            available_packages+=("$package")
        else
            unavailable_packages+=("$package")
            echo "This distribution has no package $package." >&2
        fi
    done
    run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${available_packages[@]}" >/dev/null
    echo "${unavailable_packages[*]}" >"$attempt_file"
}

# Arguments: the environment's name, then conda-forge packages.
install_conda_environment() {
    local directory=$tools_directory/$1
    shift
    [ "$(cat "$directory/installed" 2>/dev/null)" != "$*" ] || return 0
    echo "Installing from conda-forge into $directory: $*" >&2
    rm -rf "$directory"
    micromamba create -y -q -p "$directory" -c conda-forge "$@"
    echo "$*" >"$directory/installed"
}

install_demo_tools() {
    local packages=()
    # Rust needs a C compiler as its linker, and for SQLite and zstd.
    has_program cc || packages+=(gcc libc6-dev)
    compgen -c clang++ >/dev/null || packages+=(clang)
    has_program cmake || packages+=(cmake)
    has_program ninja || packages+=(ninja-build)
    install_packages "${packages[@]}"
}

install_test_tools() {
    local packages=(clang-{16,19,22} lld-{16,19,22} clang-tools-{16,19,22} llvm-{16,19,22} clang g++ cmake ninja-build
        ccache chromium fonts-dejavu-core systemd cloc git jq procps python3 python3-venv time zstd
        bear make meson strace)
    ! has_program docker || packages+=(docker-registry mmdebstrap)
    install_packages "${packages[@]}"
    # Debian's CMake is too old for C++20 modules.
    if ! has_program cmake-4; then
        echo "Installing from PyPI into $tools_directory/cmake-venv: cmake 4" >&2
        python3 -m venv --clear "$tools_directory/cmake-venv"
        "$tools_directory/cmake-venv/bin/pip" install --quiet 'cmake>=4,<5'
        ln -sf "$tools_directory/cmake-venv/bin/cmake" "$tools_directory/bin/cmake-4"
    fi
}

# The GPU vendors' compilers, clang 23 and the linters.
install_ci_tools() {
    install_packages hipcc libamdhip64-dev shellcheck
    has_program micromamba || { echo "micromamba is missing; install it for nvcc and clang 23" >&2; exit 1; }
    install_conda_environment cuda cuda-nvcc=13.2 cuda-cudart-dev cuda-cccl cuda-ctadvisor
    install_conda_environment clang clangxx=23
    install_conda_environment others actionlint biome
}

mkdir -p "$tools_directory/bin"
case $level in
demo) install_demo_tools ;;
test) install_test_tools ;;
ci) install_test_tools; install_ci_tools ;;
*) echo "unknown level '$level'; expected demo, test or ci" >&2; exit 2 ;;
esac
