#!/usr/bin/env bash
# Installs the Debian packages that the tests need and this machine lacks.
set -euo pipefail

missing=()
for pair in iverilog:iverilog verilator:verilator yosys:yosys nextpnr-ice40:nextpnr-ice40 \
    icepack:fpga-icestorm ngspice:ngspice z3:z3 gcc:gcc git:git chromium:chromium; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair##*:}")
done
[ ${#missing[@]} -gt 0 ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Install these with your package manager, then try again: ${missing[*]}" >&2
    exit 1
fi
as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends libc6-dev "${missing[@]}"
