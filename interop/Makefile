# Drives the programs in ../bin with programs that others wrote. Linux only.
#
#   make            everything; `make interop` at the root builds ../bin first
#   make clients    the nats CLI, nats-py and @nats-io/transport-node
#   make model      llama.cpp's server with SmolLM2-135M-Instruct (1.3 GB installed)
#   make sdks       OpenAI's and Anthropic's Go SDKs; TESTFLAGS='-bench .' compares the CPU of a call
#   make clis       Claude Code, Codex, OpenCode and the AI SDK
#   make tools      MCP's filesystem and everything servers; tools served from Python and Node
#   make gateway    OpenAI's SDKs and the AI SDK, as clients of the gateway
#   make console    Chromium, which must be on PATH
#   make backup     backup and restore with the nats CLI
#   make observability    Prometheus, promtool and docker-compose; needs micromamba and apt-get
#   make install    only install, for a later run with no network
#
# TESTFLAGS goes to go test, as in `make model TESTFLAGS='-v -run Session'`.

NATS_VERSION := v0.5.0
LLAMA_VERSION := 9222

TOOLS := $(abspath ../.tools/interop)
EXAMPLES := $(abspath ../examples)

# A stamp is written last, so an install that was cut short is done again.
NATS := $(TOOLS)/nats/installed-$(NATS_VERSION)
PYTHON := $(TOOLS)/python/installed
NODE := $(TOOLS)/node/installed
LLAMA := $(TOOLS)/llama.cpp/installed-$(LLAMA_VERSION)
WEIGHTS := $(TOOLS)/smollm2.gguf

# $(call need,PROGRAM,WHAT TO INSTALL)
need = @command -v $(1) >/dev/null || { echo "interop needs $(1) on PATH: install $(2)" >&2; exit 1; }
# The tests are compiled outside the namespace, where modules can be fetched, and run inside it.
TEST = go test -count=1 -timeout 10m -exec $(CURDIR)/isolate.sh $(TESTFLAGS)

.PHONY: all clients model sdks install

all: clients model sdks clis

include $(wildcard *.mk)

clients: $(NATS) $(PYTHON) $(NODE)
	$(TEST) ./clients

model: $(LLAMA) $(WEIGHTS)
	$(TEST) ./model

sdks:
	$(TEST) ./sdks

install: $(NATS) $(PYTHON) $(NODE) $(LLAMA) $(WEIGHTS)

$(NATS):
	rm -rf $(@D)
	GOBIN=$(@D) go install github.com/nats-io/natscli/nats@$(NATS_VERSION)
	touch $@

$(PYTHON): $(EXAMPLES)/python/requirements.txt clients/testdata/requirements.txt
	$(call need,python3,Python 3.11 or later)
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet $(addprefix -r ,$^)
	touch $@

# Node looks for packages beside a script, so the example is linked in beside them. The node on
# PATH may be a version manager's shim, which would not work in the tests' empty environment.
$(NODE): $(EXAMPLES)/node/package.json
	$(call need,node,Node.js 20 or later)
	$(call need,npm,Node.js 20 or later)
	rm -rf $(@D) && mkdir -p $(@D)
	cp $< $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock
	ln -s $(EXAMPLES)/node/ask.mjs "$$(node --print process.execPath)" $(@D)
	touch $@

$(LLAMA):
	$(call need,micromamba,micromamba to get llama.cpp from conda-forge; the target clients does without)
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge 'llama.cpp=$(LLAMA_VERSION)=cpu*'
	touch $@

$(WEIGHTS): model/convert.py model/requirements.txt
	$(call need,python3,Python 3.11 or later)
	python3 -m venv --clear $(TOOLS)/converter
	$(TOOLS)/converter/bin/pip install --quiet -r model/requirements.txt
	$(TOOLS)/converter/bin/python model/convert.py $@
	rm -rf $(TOOLS)/converter
