#!/bin/sh
# Stands in for lld on COMPILER_PATH, and runs the lld that the driver would have run, with a trace.
# "Links" in docs/architecture.md gives the reasons. link_traces.rs defines `granularity_us` before this text.
#
# For each run, it writes link-PID.arguments and link-PID.json into $CK_LINK_WORK_DIRECTORY.
name=${0##*/} wrappers=${CK_LINK_WRAPPER_DIRECTORY?} job=${CK_LINK_WORK_DIRECTORY?}/link-$$
set -f

search_path=''
IFS=:
for directory in $COMPILER_PATH; do
    case $directory in "$wrappers" | "$wrappers"/*) ;; *) search_path=${search_path:+$search_path:}$directory ;; esac
done
unset IFS

# Prints the linker that the clang driver with the process id $1 finds without this wrapper.
query_driver() {
    IFS='
'
    # shellcheck disable=SC2046 # Each line is one argument.
    set -- $(tr '\0' '\n' <"/proc/$1/cmdline" | grep -avxF -e "-B$wrappers" -e "-B$wrappers/device")
    command -v "$1" >/dev/null && driver=$1
    shift
    COMPILER_PATH=$search_path "$driver" "-print-prog-name=$name" "$@" </dev/null 2>/dev/null
}

driver_pid=$PPID
driver=$(readlink "/proc/$driver_pid/exe")
if [ "${driver%/clang-linker-wrapper*}" != "$driver" ]; then
    driver_pid=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$driver_pid/status")
    driver=$(readlink "/proc/$driver_pid/exe")
fi
linker=''
if [ "$0" = "$wrappers/./$name" ]; then
    # link_selection.rs replaced this path in the command.
    linker=${CK_LINK_LINKER?}
else
    case ${driver##*/} in *clang* | flang* | llvm) linker=$(query_driver "$driver_pid") ;; esac
    if [ "${linker#*/}" = "$linker" ] || [ ! -x "$linker" ]; then
        # GCC's collect2 searches these directories.
        linker=$(PATH=${search_path:+$search_path:}$PATH command -v "$name") || {
            echo "$name: command not found" >&2
            exit 127
        }
    fi
fi

flavor=''
if [ "$name" = lld ]; then
    [ "$1 $2" = '-flavor gnu' ] || exec "$linker" "$@"
    flavor='-flavor gnu'
fi
{
    mkdir -p "${job%/*}" && for argument; do
        case $argument in
        @*) xargs printf '%s\n' <"${argument#@}" ;;
        *) printf '%s\n' "$argument" ;;
        esac
    done >"$job.arguments"
} 2>/dev/null
# These emulations select lld's MinGW driver, which has other options.
if [ ! -s "$job.arguments" ] || grep -qxE '(-m)?(i386pep?|thumb2pe|arm64(ec|x)?pe)' "$job.arguments"; then
    exec "$linker" "$@"
fi

if grep -qE '^--time-trace($|=)' "$job.arguments"; then
    # The project's own trace stays where the project expects it.
    trace=$(sed -n 's/^--time-trace\(-file\)\{0,1\}=//p' "$job.arguments" | tail -n 1)
    "$linker" "$@" || exit
    cp "${trace:-$(sed -n '/^-o$/{n;p;}' "$job.arguments" | tail -n 1).time-trace}" "$job.json" 2>/dev/null
    exit 0
fi

# lld 15 replaced --time-trace-file=PATH by --time-trace=PATH. A marker file saves the test in later links.
marker=$wrappers/accepts$(printf %s "$linker" | cksum | tr ' ' -)
for flag in --time-trace --time-trace-file; do
    [ -e "$marker$flag" ] && break
    # shellcheck disable=SC2086 # `flavor` is two arguments or none.
    "$linker" $flavor "$flag=/dev/null" --version </dev/null >/dev/null 2>&1 && : >"$marker$flag" && break
    flag=''
done
[ -n "$flag" ] || exec "$linker" "$@"
exec "$linker" "$@" --time-trace "$flag=$job.json" "--time-trace-granularity=${granularity_us?}"
