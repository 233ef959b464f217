# make clis: Claude Code, Codex, OpenCode and the AI SDK against a fake provider (1.1 GB installed).

CLIS := $(TOOLS)/clis/installed
AI_SDK := $(TOOLS)/ai-sdk/installed
NPM_INSTALL = npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel error

.PHONY: clis

clis: $(CLIS) $(AI_SDK)
	$(TEST) ./clis

install: $(CLIS) $(AI_SDK)

# No install script is run. Each CLI is a native program in a package for its platform, and is
# linked from there.
$(CLIS): clis/testdata/package.json
	$(call need,npm,Node.js 20 or later)
	rm -rf $(@D) && mkdir -p $(@D)
	cp $< $(@D)
	$(NPM_INSTALL)
	cd $(@D) && platform=linux-$$(node --print process.arch) && ln -s \
		node_modules/@anthropic-ai/claude-code-$$platform/claude \
		node_modules/@openai/codex-$$platform/vendor/*/bin/codex \
		node_modules/opencode-$$platform/bin/opencode .
	touch $@

# The example is copied, as Node looks for packages beside a script's real file.
$(AI_SDK): $(EXAMPLES)/ai-sdk/package.json $(wildcard $(EXAMPLES)/ai-sdk/*.mjs)
	$(call need,npm,Node.js 20 or later)
	rm -rf $(@D) && mkdir -p $(@D)
	cp $^ $(@D)
	$(NPM_INSTALL)
	ln -s "$$(node --print process.execPath)" $(@D)
	touch $@
