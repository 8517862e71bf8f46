#!/bin/bash
# Installs each package in dist/ outside the checkout, and runs the main job from it.
# Needs Docker with the test image, and: apt-get install rpm lmod python3-venv musl
set -eo pipefail
cd "$(dirname "$0")/../.."
checkout=$PWD
name=ck-build-analysis
work=$(mktemp -d)
trap 'rm -rf "$work"; docker rmi $name-test-musl $name-test-devcontainer >/dev/null 2>&1' EXIT
git archive HEAD:examples/demo --prefix=demo/ | tar -C "$work" -x

run_main_job() {
    (cd "$work/demo" && "$2" demo --granularity=10 --only main.cpp --json - 2>/dev/null) | grep -F '"tile::Insert"' >/dev/null
    echo "ok: $1, $("$2" --version)"
}

run_in_container() {
    docker run --rm --network none -v "$work/demo:/sources:ro" -v "$checkout/dist:/dist:ro" "$2" sh -ec \
        "$3; cp -r /sources /demo; cd /demo; rm -rf .$name; $name demo --granularity=10 --only main.cpp" 2>/dev/null | grep -F tile::Insert >/dev/null
    echo "ok: $1"
}

tar -C "$work" -xf dist/*-linux.tar.gz
prefix=$(echo "$work/$name"-*)
run_main_job tarball "$prefix/bin/$name"

(
    # shellcheck source=/dev/null
    . /usr/share/lmod/lmod/init/bash
    module use "$prefix/share/modulefiles"
    module load $name
    [ "$(command -v $name)" = "$prefix/bin/$name" ]
    echo "ok: modulefile"
)

run_in_container DEB $name-test "dpkg -i /dist/*.deb; test -e /usr/share/man/man1/$name-run.1.gz"

python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --no-index dist/*.whl
run_main_job wheel "$work/venv/bin/$name"

listed=$(rpm -qlp dist/*.rpm)
for file in bin/$name share/man/man1/$name.1.gz share/licenses/$name/LICENSE share/bash-completion/completions/$name; do
    grep -qx "/usr/$file" <<<"$listed"
done
echo "ok: RPM contents"

# An image whose only C library is musl.
mkdir -p "$work/musl/bin" "$work/musl/lib" "$work/musl/tmp"
cp "$prefix/bin/$name" "$work/musl/bin"
cp -L /lib/ld-musl-*.so.1 "$work/musl/lib"
tar -C "$work/musl" -c . | docker import - $name-test-musl >/dev/null
docker run --rm --network none -v "$work/demo:/demo:ro" $name-test-musl "/bin/$name" analyze "/demo/.$name/last.ckprofile" | grep -F tile::Insert >/dev/null
echo "ok: static binary beside musl"

cp -r docker/devcontainer "$work"
cp "$prefix/bin/$name" "$work/devcontainer"
docker build --quiet --build-arg BASE=$name-test --tag $name-test-devcontainer "$work/devcontainer" >/dev/null 2>&1
run_in_container "dev container" $name-test-devcontainer true

cargo install --quiet --locked --root "$work/cargo" --git "file://$checkout" $name
run_main_job "cargo install --git" "$work/cargo/bin/$name"
