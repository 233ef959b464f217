# Each feature through each interface; see docs/performance.md. CASE selects as -bench does: CASE=Tools/shell.
CASE ?= .
WIDE = go test ./e2e -run '^$$' -timeout 2h $(BENCHFLAGS)

.PHONY: bench-wide bench-million

bench-wide:
	$(WIDE) -bench '$(CASE)'

bench-million:
	$(WIDE) -bench Store -stored 1000000
