# Passes run.sh's medians through, and then holds Flowfleet's against the best durable peer's.
{
	print
	scenario = $1 == "lone" ? "load" : $1 # load begins with lone
	for (i = 3; i <= NF; i++) {
		split($i, field, /[=(]/)
		median[$2, scenario "." field[1]] = field[2] + 0
	}
	if ($2 != "flowfleet" && $2 != "bare") peers[$2]
}

# Of the peers whose names match among, the best has the most if bound is ">=", and else the least.
function row(measure, key, bound, target, among,    sign, peer, best, ratio, verdict) {
	sign = bound == ">=" ? 1 : -1
	for (peer in peers)
		if (peer ~ among && (peer, key) in median && (best == "" || sign * median[peer, key] > sign * median[best, key]))
			best = peer
	if (best == "" || !(("flowfleet", key) in median)) return
	ratio = median["flowfleet", key] / median[best, key]
	verdict = target == "" ? "none" : bound " " target ": " (sign * ratio >= sign * target ? "met" : "MISSED")
	printf format, measure, median["flowfleet", key], best, median[best, key], sprintf("%.2f", ratio), verdict
}

END {
	format = "%-36s %9s  %-10s %8s %6s  %s\n"
	printf "\n" format, "measure", "flowfleet", "best peer", "figure", "ratio", "target"
	row("runs/s, 256 in flight", "load.runs_per_s", ">=", 2, ".")
	row("CPU per run, ms", "load.cpu_ms_per_run", "<=", 0.5, ".")
	row("lone run through the queue, p50 ms", "load.p50_ms", "<=", 0.5, ".")
	row("CPU per 50-step run, ms", "long.cpu_ms_per_run", "<=", 0.5, ".")
	row("MiB with 2,000 runs in a model call", "park.rss_mb", "<=", 0.75, ".")
	row("kill -9 to resumed, s", "kill.resumed_s", "<=", 1, "^restate")
	row("kill -9 to resumed, s", "kill.resumed_s", "<=", "", "^dbos")
}
