#!/bin/sh
# Runs a command with an empty environment and no network but a loopback of its own, so that it can
# reach nobody's keys or servers. It also gets its own process ids: whatever it starts ends with it.
set -eu
PATH=$PATH:/usr/sbin:/sbin

for program in unshare ip; do
	command -v $program >/dev/null || { echo "interop needs Linux with $program: install util-linux and iproute2" >&2; exit 1; }
done
user=
[ "$(id -u)" = 0 ] || user=--map-root-user

exec unshare $user --net --pid --mount-proc --kill-child \
	sh -c 'ip link set lo up && exec env -i INTEROP_ISOLATED=1 "$@"' sh "$@"
