# make tools: the reference MCP servers, and the Python and Node examples that serve tools over NATS.

MCP := $(TOOLS)/mcp/installed

.PHONY: tools

all: tools

tools: $(MCP) $(PYTHON) $(NODE)
	$(TEST) ./tools

install: $(MCP)

$(MCP): tools/testdata/package.json
	$(call need,npm,Node.js 20 or later)
	rm -rf $(@D) && mkdir -p $(@D)
	cp $< $(@D)
	$(NPM_INSTALL)
	touch $@
