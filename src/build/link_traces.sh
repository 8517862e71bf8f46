#!/bin/sh
# Functions that make the linkers of the next command write traces into the work directory $1.
# link_traces.rs defines `linker_wrappers` before this text.

# Covers the lld that clang-linker-wrapper runs inside a compile, but not the short lld jobs of the old HIP driver.
enable_offload_linker_traces() {
    # COMPILER_PATH cannot hold a path with a colon, and the wrapper needs /proc.
    case ${linker_wrappers?} in *:*) return ;; esac
    [ -r "/proc/$$/cmdline" ] || return 0
    case $1 in /*) CK_LINK_WORK_DIRECTORY=$1 ;; *) CK_LINK_WORK_DIRECTORY=$PWD/$1 ;; esac
    export CK_LINK_WORK_DIRECTORY CK_LINK_WRAPPER_DIRECTORY="$linker_wrappers"
    export COMPILER_PATH="$linker_wrappers${COMPILER_PATH:+:$COMPILER_PATH}"
}

# Covers every lld of a link.
enable_link_traces() {
    enable_offload_linker_traces "$1"
    [ -z "${CK_LINK_WRAPPER_DIRECTORY-}" ] || COMPILER_PATH=$linker_wrappers/device:$COMPILER_PATH
}

# When it traces, nvcc 13.2 calls setenv for each tool while its other threads fork. If setenv
# reallocates the environment, the tool does not start. Overwriting a variable reallocates nothing.
reserve_nvcc_variables() {
    tool_index=0
    while [ $((tool_index += 1)) -le 256 ]; do export "_NVCC_TRACE_TS_$tool_index="; done
}

# Covers the device link of an nvcc that accepts --fdevice-time-trace. $1 must not contain a space.
enable_nvcc_link_traces() {
    mkdir -p "$1" || return 0
    reserve_nvcc_variables
    export NVCC_APPEND_FLAGS="${NVCC_APPEND_FLAGS-} --fdevice-time-trace=$1/link-nvcc"
}
