#!/bin/sh
# Usage: build-rayon.sh CARGO CRATE SCRATCH_DIRECTORY OUTPUT
#
# Builds a copy of the crate, because cargo writes its lock file beside the manifest.
set -eu
mkdir -p "$3"
cp -R "$2/.cargo" "$2/Cargo.toml" "$2/build.rs" "$2/src" "$3"
rm -f "$3/Cargo.lock" # it may name versions that an upgrade has replaced
# In a shared object `join` would otherwise pay a call to find its thread-local, which it does not
# in a program. The flag is unstable, and RUSTC_BOOTSTRAP lets a stable compiler take it.
export RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Ztls-model=initial-exec
(cd "$3" && "$1" build --release --quiet --target-dir target)
cp "$3/target/release/liblfx_rayon.so" "$4"
