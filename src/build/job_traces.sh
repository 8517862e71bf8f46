#!/bin/sh
# Gives each `clang -cc1` job of one command its own trace file, whatever starts the job and in
# whatever order. "Passes" in docs/architecture.md describes the protocol.
#
# job_traces.rs writes these files into the work directory beforehand:
#   options    the response file that every job expands: `@gate @gate @job-list`
#   job-list   initially empty
#   variables  sets `quoted_work`, `trace_flags` and `accepts_trace_path`
# For the Nth job, this file's functions write job-N.arguments, and the job writes job-N.json,
# and its include edges in job-N.dot and job-N.headers.

# Registers the process with id $1 if it is a cc1 job.
register_job() {
    job=$work/job-$((job_count + 1))
    tr '\0' '\n' <"/proc/$1/cmdline" >"$work/arguments" || return
    { read -r _ && read -r first_argument; } <"$work/arguments" || return
    case $first_argument in
    -cc1) ;;
    @*)
        # The driver passes a long command line in a response file, with every argument in quotes.
        grep -q '^"-cc1" ' "${first_argument#@}" || return
        xargs printf '%s\n' <"${first_argument#@}" >>"$work/arguments"
        ;;
    *) return ;;
    esac
    mv "$work/arguments" "$job.arguments"
    job_count=$((job_count + 1))
    registered_pids="$registered_pids $1 "

    if [ -n "${accepts_trace_path?}" ]; then
        trace_flag="-ftime-trace=${quoted_work?}/job-$job_count.json"
    else
        # Up to clang 15, a job writes its trace beside its output file.
        trace_flag=-ftime-trace
        output=$(sed -n '/^-o$/{n;p;}' "$job.arguments")
        ln -sf "$job.json" "${output%.*}.json" && printf '%s\n' "${output%.*}.json" >>"$work/links"
    fi
    include_flags="-dependency-dot $quoted_work/job-$job_count.dot -header-include-file $quoted_work/job-$job_count.headers"
    printf '%s\n' "unused $trace_flag ${trace_flags?} $include_flags" >"$job.options"
    # /proc/self/task/PID exists only for the process PID. Other jobs do not expand this argument,
    # and take it as the value of -ast-dump-filter, which has no effect without -ast-dump.
    job_list="$job_list -ast-dump-filter @/proc/self/task/$1/root$quoted_work/job-$job_count.options"
    printf '%s\n' "$job_list" >"$work/job-list.new" && mv "$work/job-list.new" "$work/job-list"
}

# A job reads the named pipe `gate` twice, and each read lasts until one iteration opens and closes
# the pipe. The process scan between those two iterations therefore includes the job.
serve_jobs() {
    job_count=0 registered_pids='' job_list=''
    while [ -p "$work/gate" ] && : >"$work/gate" && [ ! -e "$work/finished" ]; do
        # shellcheck disable=SC2013 # These paths contain no spaces.
        for environment_file in $(grep -lsF "CC_LOG_DIAGNOSTICS_FILE=@$work/options" /proc/[0-9]*/environ); do
            pid=${environment_file#/proc/}
            pid=${pid%/environ}
            case $registered_pids in
            *" $pid "*) ;;
            *) register_job "$pid" ;;
            esac
        done
    done
}

# Runs the command $2 with the absolute work directory $1, and returns the command's exit status.
run_with_job_traces() {
    work=$1
    if ! mkfifo "$work/gate" 2>/dev/null; then
        run_metered "$work/usage" "$2"
        return
    fi
    # shellcheck disable=SC1091 # The file is generated.
    . "$work/variables"
    serve_jobs </dev/null >/dev/null 2>&1 &
    server_pid=$!

    # With these variables, the driver adds `-diagnostic-log-file @FILE` to every cc1 job. The driver's
    # own arguments stay unchanged, and so does the compilation unit id (CUID) that it hashes from them.
    export CC_LOG_DIAGNOSTICS=1 CC_LOG_DIAGNOSTICS_FILE="@$work/options"
    # The project's own trace flags would come later in the job's command line, and take precedence.
    export CCC_OVERRIDE_OPTIONS="${CCC_OVERRIDE_OPTIONS:-#} s/^-ftime-trace.*//"
    run_metered "$work/usage" "$2"
    status=$?

    # While the pipe is open here, the server does not block.
    : >"$work/finished"
    wait $server_pid 3<>"$work/gate"
    if [ -e "$work/links" ]; then
        while IFS= read -r link; do rm -f "$link"; done <"$work/links"
    fi
    return $status
}
