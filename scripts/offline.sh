#!/usr/bin/env bash
# Runs a command with no network but loopback. Usage: offline.sh COMMAND...
# It holds for every process below the command, so servers must start inside it too. Needs Linux and iproute2.
set -euo pipefail
as_root=()
[ "$EUID" = 0 ] || as_root=(--map-root-user)
export PATH=$PATH:/usr/sbin AWS_EC2_METADATA_DISABLED=true NO_GCE_CHECK=true
exec unshare "${as_root[@]}" --net -- sh -c 'ip link set lo up && exec "$@"' offline "$@"
