# make observability: compose.yaml, the dashboards and the alerts, with Prometheus and Docker Compose.
# It needs no Docker engine.

COMPOSE_VERSION := 5.5.1
PROMETHEUS_VERSION := 2.42.0

COMPOSE := $(TOOLS)/docker-compose/installed-$(COMPOSE_VERSION)
PROMETHEUS := $(TOOLS)/prometheus/installed-$(PROMETHEUS_VERSION)

.PHONY: observability

all: observability

observability: $(COMPOSE) $(PROMETHEUS)
	cd .. && go build -o $(TOOLS)/nats-server/ github.com/nats-io/nats-server/v2
	$(TEST) ./observability

install: $(COMPOSE) $(PROMETHEUS)

$(COMPOSE):
	$(call need,micromamba,micromamba to get Docker Compose from conda-forge)
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge docker-compose=$(COMPOSE_VERSION)
	touch $@

# Debian 12's package is unpacked, not installed. conda-forge's has no promtool.
$(PROMETHEUS):
	$(call need,apt-get,Debian 12 to get its build of Prometheus)
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && apt-get --quiet download 'prometheus=$(PROMETHEUS_VERSION)*' && dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb
	touch $@
