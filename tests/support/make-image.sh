#!/bin/sh
# Builds the image ck-build-analysis-test from docker/clang.Dockerfile plus GCC, without any registry:
# the base comes from this machine's own Debian or Ubuntu package sources.
set -eu
cd "$(dirname "$0")/../.."
base=ck-build-analysis-test-base

if ! docker image inspect $base >/dev/null 2>&1; then
    command -v mmdebstrap >/dev/null || { echo "mmdebstrap is missing: apt-get install mmdebstrap" >&2; exit 1; }
    archive=$(mktemp)
    trap 'rm -f "$archive"' EXIT
    # shellcheck source=/dev/null
    suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
    mmdebstrap --quiet --variant=apt --format=tar "$suite" "$archive"
    docker import "$archive" $base
fi
# The host's network, so that the build reaches packages however this machine does.
docker build --quiet --network host --build-arg BASE=$base --tag ck-build-analysis-test - <<DOCKERFILE
$(cat docker/clang.Dockerfile)
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
DOCKERFILE
