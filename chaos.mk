# The fault campaign and the soak; see docs/faults.md.
SEED ?= 1

.PHONY: chaos soak

# The second campaign shows that the checker can fail.
chaos:
	go run ./e2e/chaos campaign --seed $(SEED)
	go run ./e2e/chaos campaign --seed $(SEED) --unfenced --runs 300 --faults 10 --only cut-worker

soak:
	go run ./e2e/chaos soak --seed $(SEED)
