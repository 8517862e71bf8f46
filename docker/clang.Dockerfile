# clang, CMake and Ninja on any Debian or Ubuntu base.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

ARG CLANG_VERSION=19
# lld, clang-tools and llvm link and bundle HIP code; GNU time measures each compile's memory.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        clang-${CLANG_VERSION} lld-${CLANG_VERSION} clang-tools-${CLANG_VERSION} llvm-${CLANG_VERSION} \
        cmake ninja-build git time \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/usr/lib/llvm-${CLANG_VERSION}/bin:${PATH} CC=clang CXX=clang++
WORKDIR /workspace
