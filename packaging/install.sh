#!/bin/sh
# Usage: install.sh BINARY PREFIX. Installs the binary, completions, man pages and documentation in PREFIX.
set -eu
binary=$1
prefix=$2
name=ck-build-analysis
repository=$(dirname "$0")/..
share=$prefix/share
version=$("$binary" --version | cut -d' ' -f2)
umask 022

install -D -m 755 "$binary" "$prefix/bin/$name"
mkdir -p "$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
"$binary" completions bash >"$share/bash-completion/completions/$name"
"$binary" completions zsh >"$share/zsh/site-functions/_$name"
"$binary" completions fish >"$share/fish/vendor_completions.d/$name.fish"
"$binary" man-pages "$share/man/man1"

mkdir -p "$share/doc/$name"
for path in LICENSE README.md CHANGELOG.md docs docker skills templates; do
    cp -R "$repository/$path" "$share/doc/$name/"
done
install -D -m 644 "$repository/packaging/modulefile.lua" "$share/modulefiles/$name/$version.lua"
