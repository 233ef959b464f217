GOLANGCI_VERSION := v2.12.2
GOLANGCI := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_VERSION)
# interop and bench are modules of their own, so that their dependencies stay out of ours.
MODULES := . interop bench

# The race detector needs a C compiler. Without one, the tests say so and run all the same.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race,$(warning no C compiler, so no race detector))

# From an empty cache, most of the time goes on compiling. So vet is left to `make lint`, debugging
# information is left out, and the compiler, but not the tests, collects garbage less often.
GO = GOGC=400 go
TEST = GORACE=atexit_sleep_ms=0 $(GO) test -count=1 $(RACE) -vet=off -gcflags=all=-dwarf=false -exec 'env -u GOGC'

.PHONY: build demo test lint interop bench clean

build:
	$(GO) build -o bin/ ./cmd/...

demo: build
	bin/fleet demo

# The black-box tests get the machine to themselves. They mostly wait for timeouts, so more of them
# run at once than there are cores.
test: build
	$(TEST) $$(go list ./... | grep -v /e2e)
	$(TEST) ./e2e/chaos
	$(TEST) -parallel 8 ./e2e

lint: $(GOLANGCI)
	set -e; for module in $(MODULES); do \
		(cd $$module && go vet ./... && $(GOLANGCI) run --config $(CURDIR)/.golangci.yml ./...); \
	done

interop: build
	$(MAKE) -C interop

bench: build
	bench/run.sh

clean:
	rm -rf bin .tools

$(GOLANGCI):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
	mv $(CURDIR)/.tools/golangci-lint $@

include $(wildcard *.mk)
