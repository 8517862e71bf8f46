# HIP, CMake and Ninja. If the base image has no ROCm, its distribution's hipcc is installed.
ARG BASE=rocm/dev-ubuntu-24.04:7.0
FROM ${BASE}

ENV PATH=/opt/rocm/bin:${PATH}
RUN apt-get update \
    && if ! command -v hipcc; then hip_packages="hipcc libamdhip64-dev rocm-cmake g++"; fi \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        cmake ninja-build git python3 time ${hip_packages} \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /workspace
