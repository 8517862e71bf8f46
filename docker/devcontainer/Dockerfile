# Any image with a compiler, CMake and Ninja, plus the static binary in this file's directory.
ARG BASE=ck-build-analysis-clang
FROM ${BASE}

COPY ck-build-analysis /usr/local/bin/
RUN mkdir -p /etc/bash_completion.d \
    && ck-build-analysis completions bash >/etc/bash_completion.d/ck-build-analysis
