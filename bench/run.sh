#!/usr/bin/env bash
# Times a durable agent loop on Flowfleet and on its peers. Linux only: each sample runs in a network
# namespace that has only loopback.
#
#   run.sh [PEER...]                     each scenario 3 times, interleaved; the medians; the ratios
#   run.sh one PEER SCENARIO [FLAG...]   one sample of lone, load, long, park or kill
set -euo pipefail
cd "$(dirname "$0")"
tools=$PWD/../.tools/bench
arch=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
export PATH=$tools/node_modules/@restatedev/restate-server-linux-$arch/bin:$tools/postgres/bin:$PATH

install() {
	for peer; do
		if [[ $peer = restate* && ! -d $tools/node_modules ]]; then
			# The package's install script only reports to an analytics service.
			npm install --ignore-scripts --no-audit --no-fund --prefix "$tools" @restatedev/restate-server@1.8.1
		elif [[ $peer = dbos && ! -d $tools/postgres ]]; then
			micromamba create -y -q -p "$tools/postgres" -c conda-forge postgresql=17
		fi
		go build -o "$tools/bin/" ./cmd/mockllm "./cmd/${peer%%-*}"
	done >&2
}

one() {
	local peer=$1 scenario=$2 ns=-n home status=0
	shift 2
	[ "$(id -u)" = 0 ] || ns="-nc --keep-caps"
	home=$(mktemp -d)
	env -i PATH="$PATH" HOME="$home" unshare $ns sh -c 'ip link set lo up && exec "$@"' sh \
		"$tools/bin/${peer%%-*}" -peer "$peer" -scenario "$scenario" "$@" || status=$?
	rm -rf "$home"
	return $status
}

scenarios() {
	case $1 in
	bare) echo load long park ;; # it has no worker to kill
	dbos) echo lone park kill ;; # its throughput is about half of Restate's
	*) echo load long park kill ;;
	esac
}

samples() {
	for _ in 1 2 3; do # interleaved, so that a noisy minute hits one sample of each peer
		for peer; do
			for scenario in $(scenarios "$peer"); do
				sample=$(one "$peer" "$scenario")
				echo "$scenario $sample" >&2
				echo "$scenario $sample"
			done
		done
	done
}

medians() { # each field as median(min-max)
	awk '{ for (i = 3; i <= NF; i++) { split($i, kv, "="); print $1, $2, i, kv[1], kv[2] } }' |
		sort -k1,1 -k2,2 -k3,3n -k4,4 -k5,5g |
		awk 'function flush() { if (n) printf " %s=%s(%s-%s)", key, v[int((n + 1) / 2)], v[1], v[n]; n = 0 }
			$1 " " $2 != row { flush(); printf "%s%s %s", (NR > 1 ? "\n" : ""), $1, $2; row = $1 " " $2 }
			$4 != key { flush() }
			{ key = $4; v[++n] = $5 }
			END { flush(); print "" }'
}

if [ "${1:-}" = one ]; then
	shift
	install "$1"
	one "$@"
else
	[ $# -gt 0 ] || set -- flowfleet restate-1p dbos bare
	install "$@"
	samples "$@" | medians | awk -f ratios.awk
fi
