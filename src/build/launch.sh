#!/bin/sh
# Runs one compile, in its working directory. A shell that Ninja or `record` starts sources this file, with:
#   $1  the trace method: "per-job", "nvcc", "gcc" or "flags"
#   $2  the unit's work directory
#   $3  the compile command
# Further arguments only make Ninja rebuild the unit when they change.
# launcher.rs prepends `run_metered`, `run_with_job_traces` and the functions of link_traces.sh.
case $2 in /*) work=$2 ;; *) work=$PWD/$2 ;; esac

# A cache hit runs no compiler. These variables disable the caches that remain in the command.
export CCACHE_DISABLE=1 SCCACHE_RECACHE=1 BUILDCACHE_DISABLE=1

if [ "$1" = nvcc ]; then
    reserve_nvcc_variables
fi

# shellcheck disable=SC1091 # The file is generated.
if [ -e "$work/environment" ]; then . "$work/environment"; fi

: >"$work/started"
echo "${work##*/}" >>"${work%/*}/journal"
if [ "$1" = per-job ]; then
    enable_offload_linker_traces "$work"
    run_with_job_traces "$work" "$3"
else
    run_metered "$work/usage" "$3"
fi
status=$?
echo $status >"$work/status"
exit $status
