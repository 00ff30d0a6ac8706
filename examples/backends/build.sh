#!/bin/sh
# Builds the program, its CPU plugin and a CUDA plugin for each version, and lays them out in a folder.
#
#     examples/backends/build.sh FOLDER [VERSION...]      # the versions default to 12.9 and 13.0
set -eu
out=${1:?usage: build.sh FOLDER [VERSION...]}
shift
[ $# -gt 0 ] || set -- 12.9 13.0
here=$(dirname -- "$0")
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$here/../../target}"
built=$CARGO_TARGET_DIR/debug
plugins=$out/square-backends
mkdir -p -- "$plugins"

CUDA_PLATFORM_SOURCE=none cargo build --manifest-path="$here/Cargo.toml" -p backends -p backends-cpu
cp -- "$built/backends" "$out/"
cp -- "$built/libbackends_cpu.so" "$plugins/cpu.so"

for version; do
    CUDA_PLATFORM_VERSION=$version CUDA_PLATFORM_ARCHS=${CUDA_PLATFORM_ARCHS:-portable} \
        cargo build --manifest-path="$here/Cargo.toml" -p backends-cuda
    cp -- "$built/libbackends_cuda.so" "$plugins/cuda-$version.so"
done
