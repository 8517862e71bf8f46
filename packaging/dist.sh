#!/bin/sh
# Builds every package into dist/, all from one static binary.
set -eu
cd "$(dirname "$0")/.."
if ! command -v dpkg-deb >/dev/null || ! command -v rpmbuild >/dev/null || ! /usr/bin/python3 -c 'import wheel' 2>/dev/null; then
    echo "Packaging needs dpkg-deb, rpmbuild and wheel: sudo apt-get install dpkg rpm python3-wheel" >&2
    exit 1
fi

name=ck-build-analysis
summary="A build-time profiler for C++, HIP and CUDA projects"
triple=$(rustc --print host-tuple)
arch=${triple%%-*}
# With --target, RUSTFLAGS does not apply to build scripts and procedural macros, which cannot be linked statically.
RUSTFLAGS="-C target-feature=+crt-static -C strip=symbols" cargo build --release --locked --target "$triple"
binary=${CARGO_TARGET_DIR:-target}/$triple/release/$name
version=$("$binary" --version | cut -d' ' -f2)

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
umask 022
rm -rf dist
mkdir dist

packaging/install.sh "$binary" "$staging/$name-$version"
tar -C "$staging" --owner=0 --group=0 -czf "dist/$name-$version-$arch-linux.tar.gz" "$name-$version"
# The other packages install into a directory on the PATH, so they need no Lmod module file.
rm -r "$staging/$name-$version/share/modulefiles"

mkdir -p "$staging/deb" "$staging/rpm"
cp -R "$staging/$name-$version" "$staging/deb/usr"
gzip -9n "$staging"/deb/usr/share/man/man1/*
cp -R "$staging/deb/usr" "$staging/rpm/usr"

mv "$staging/deb/usr/share/zsh/site-functions" "$staging/deb/usr/share/zsh/vendor-completions"
cp LICENSE "$staging/deb/usr/share/doc/$name/copyright"
mkdir "$staging/deb/DEBIAN"
cat >"$staging/deb/DEBIAN/control" <<CONTROL
Package: $name
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The $name authors
Section: devel
Priority: optional
Installed-Size: $(du -sk "$staging/deb/usr" | cut -f1)
Recommends: cmake, ninja-build
Description: $summary
CONTROL
dpkg-deb --root-owner-group -Zxz --build "$staging/deb" dist >/dev/null

install -D -m 644 LICENSE "$staging/rpm/usr/share/licenses/$name/LICENSE"
rpmbuild --quiet -bb packaging/$name.spec --define "_topdir $staging/rpmbuild" --define "staged $staging/rpm" \
    --define "package_version $version" --define "package_summary $summary"
cp "$staging"/rpmbuild/RPMS/*/*.rpm dist

wheel=$staging/wheel/ck_build_analysis-$version
mkdir -p "$wheel.data/data" "$wheel.dist-info/licenses"
cp -R "$staging/$name-$version/bin" "$wheel.data/scripts"
cp -R "$staging/$name-$version/share" "$wheel.data/data"
cp LICENSE "$wheel.dist-info/licenses"
cat - README.md >"$wheel.dist-info/METADATA" <<METADATA
Metadata-Version: 2.1
Name: $name
Version: $version
Summary: $summary
License: MIT
Description-Content-Type: text/markdown

METADATA
cat >"$wheel.dist-info/WHEEL" <<WHEEL
Wheel-Version: 1.0
Generator: $name
Root-Is-Purelib: false
Tag: py3-none-manylinux2014_$arch
Tag: py3-none-musllinux_1_1_$arch
WHEEL
/usr/bin/python3 -m wheel pack --dest-dir dist "$staging/wheel" >/dev/null

if [ -e .git ]; then
    git archive --prefix="$name-$version/" --output="dist/$name-$version.tar.gz" HEAD
fi
ls dist
