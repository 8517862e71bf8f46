#!/bin/sh
# Prints the machine's cores, memory, load and build tools. Each line is a key and its values.
export LC_ALL=C
echo "cores $(OMP_NUM_THREADS='' OMP_THREAD_LIMIT='' nproc)"
for tool in cmake meson ninja ninja-build; do
    command -v $tool >/dev/null && echo "tool $tool"
done
[ -x /usr/bin/time ] && /usr/bin/time -f %M -o /dev/null true 2>/dev/null && echo "tool time"
read -r load _ _ running _ </proc/loadavg && echo "load $load ${running%/*}"
grep -hs -m1 'model name' /proc/cpuinfo
grep -hs -e '^MemTotal:' -e '^MemAvailable:' -e '^oom_kill ' /proc/meminfo /proc/vmstat

read_value() {
    value=
    [ -r "$1" ] && read -r value <"$1"
}

# Any ancestor of this process's cgroup can set a limit. In a container, the process is in the root cgroup.
while IFS=: read -r _ controllers group; do
    cgroup_root=/sys/fs/cgroup${controllers:+/$controllers}
    directory=$cgroup_root${group%/}
    while :; do
        if read_value "$directory/memory.max" || read_value "$directory/memory.limit_in_bytes"; then
            echo "memory_limit $value $(grep -hs -e '^anon ' -e '^total_rss ' "$directory/memory.stat")"
        fi
        read_value "$directory/cpu.max" && echo "cpu_limit $value"
        read_value "$directory/cpu.cfs_quota_us" && quota=$value && read_value "$directory/cpu.cfs_period_us" && echo "cpu_limit $quota $value"
        [ "$directory" = "$cgroup_root" ] && break
        directory=${directory%/*}
    done
done </proc/self/cgroup
exit 0
