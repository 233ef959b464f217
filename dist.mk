# make dist: an archive of the three programs for each platform, in bin/dist, with their checksums.

PLATFORMS := linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
DIST := bin/dist

.PHONY: dist $(PLATFORMS:%=dist-%)

dist: $(PLATFORMS:%=dist-%)
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(PLATFORMS:%=flowfleet_%.tar.gz) > SHA256SUMS

$(PLATFORMS:%=dist-%): dist-%:
	CGO_ENABLED=0 GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) \
		go build -trimpath -ldflags '-s -w' -o $(DIST)/flowfleet_$*/ ./cmd/...
	cp LICENSE README.md $(DIST)/flowfleet_$*/
	tar -C $(DIST) -czf $(DIST)/flowfleet_$*.tar.gz flowfleet_$*
