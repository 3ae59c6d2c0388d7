#!/usr/bin/env bash
# Runs a command with no network but loopback. Usage: offline.sh COMMAND...
# It holds for every process below the command, so servers must start inside it too. Needs Linux and iproute2.
set -euo pipefail
as_root=()
[ "$EUID" = 0 ] || as_root=(--map-root-user)
export PATH=$PATH:/usr/sbin AWS_EC2_METADATA_DISABLED=true NO_GCE_CHECK=true
# /run is its own too: `ip netns` keeps its names there, and the machine's name service its sockets.
exec unshare "${as_root[@]}" --net --mount -- sh -c 'mount -t tmpfs run /run && ip link set lo up && exec "$@"' offline "$@"
