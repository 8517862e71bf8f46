#!/bin/sh
# Queries the GPU tools of each vendor in the arguments, the most reliable tool first. A tool can take a second to start
# a driver, so the search for a vendor stops at the first tool that reports a GPU.
PATH=$PATH:/opt/rocm/bin:/opt/rocm/llvm/bin:/usr/local/cuda/bin:/usr/lib/wsl/lib

# Prints the source name $1 and the output of the command in the other arguments. Fails if the output names no GPU.
query_source() {
    source_name=$1
    shift
    command -v "$1" >/dev/null || return 1
    output=$("$@" 2>/dev/null)
    printf '## %s\n%s\n' "$source_name" "$output"
    case $output in
    *gfx[1-9]* | *"gfx_target_version "[1-9]* | sm_* | [1-9]*) ;;
    *) return 1 ;;
    esac
}

query_tool() {
    query_source "$1" "$@"
}

has_undetected_vendor=
for vendor; do
    case $vendor in
    rocm)
        printf '## override\n%s\n' "${HSA_OVERRIDE_GFX_VERSION:-}"
        query_tool rocminfo || query_source KFD cat /sys/class/kfd/kfd/topology/nodes/*/properties ||
            query_tool rocm_agent_enumerator || query_tool amdgpu-arch
        ;;
    cuda)
        # Drivers up to version 470 lack the compute_cap field.
        query_tool nvidia-smi --query-gpu=compute_cap --format=csv,noheader || query_tool nvptx-arch ||
            query_tool __nvcc_device_query
        ;;
    esac || has_undetected_vendor=yes
done
[ -z "$has_undetected_vendor" ] || query_tool offload-arch
