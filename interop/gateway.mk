# make gateway: OpenAI's Python and Go SDKs and the AI SDK, against the HTTP gateway.
# make console: the web console in headless Chromium, which must be on PATH or named by CHROMIUM=.
#               SCREENSHOTS=DIR keeps a picture of each page.

OPENAI_PYTHON := $(TOOLS)/openai-python/installed
GATEWAY_NODE := $(TOOLS)/gateway/installed
CONSOLE_NODE := $(TOOLS)/console/installed

# Chromium is not installed here: it needs the system's libraries and fonts, and Debian keeps no old
# version to pin. Its absence stops make at once, and not after the other targets have run.
CHROMIUM ?= $(firstword $(foreach name,chromium chromium-browser google-chrome,$(shell command -v $(name))))
ifneq ($(filter all console,$(or $(MAKECMDGOALS),all)),)
ifeq ($(CHROMIUM),)
$(error the target console needs Chromium, and none is on PATH. Install it (on Debian: apt-get install chromium) or set CHROMIUM=/its/path. The other targets run without it; interop/Makefile lists them)
endif
endif

.PHONY: gateway console

all: gateway console

gateway: $(OPENAI_PYTHON) $(GATEWAY_NODE)
	$(TEST) ./gateway

console: $(CONSOLE_NODE)
	ln -sf "$(abspath $(CHROMIUM))" $(TOOLS)/console/chromium
	$(TEST) ./console $(if $(SCREENSHOTS),-screenshots $(abspath $(SCREENSHOTS)))

install: $(OPENAI_PYTHON) $(GATEWAY_NODE) $(CONSOLE_NODE)

$(OPENAI_PYTHON): gateway/testdata/requirements.txt
	$(call need,python3,Python 3.11 or later)
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet -r $<
	touch $@

$(GATEWAY_NODE) $(CONSOLE_NODE): $(TOOLS)/%/installed: %/testdata/package.json
	$(call need,npm,Node.js 20 or later)
	rm -rf $(@D) && mkdir -p $(@D)
	cp $< $(@D)
	$(NPM_INSTALL)
	ln -s "$$(node --print process.execPath)" $(@D)
	touch $@
