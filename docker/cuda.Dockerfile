# CMake and Ninja on a base that has nvcc. Device time traces need CUDA 12.8 or later.
ARG BASE=nvidia/cuda:13.0.1-devel-ubuntu24.04
FROM ${BASE}

ENV PATH=/usr/local/cuda/bin:${PATH}
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        cmake ninja-build g++ git time \
    && rm -rf /var/lib/apt/lists/* \
    && nvcc --version

WORKDIR /workspace
