#!/bin/sh
# Stops the processes whose environment contains $1: with SIGTERM for five seconds, then with SIGKILL.
attempt_count=0
while [ $attempt_count -lt 100 ]; do
    files=$(grep -lsF "$1" /proc/[0-9]*/environ)
    [ -n "$files" ] || exit 0
    echo found
    if [ $attempt_count -lt 50 ]; then signal=TERM; else signal=KILL; fi
    for file in $files; do
        pid=${file#/proc/}
        kill -s $signal "${pid%/environ}" 2>/dev/null
    done
    attempt_count=$((attempt_count + 1))
    sleep 0.1
done
echo "processes are still running after SIGKILL" >&2
exit 1
