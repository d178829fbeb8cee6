# The tests that drive `tocsin dev` from outside: its console in Chromium, and its API by schemathesis.

PYTHON ?= python3
SYSTEM_TOOLS := .tools/system/installed
CONSOLE := shared/api/console
CONSOLE_TOOLS := $(CONSOLE)/node_modules/.package-lock.json

.PHONY: test-outside lint-console

test-outside: $(SYSTEM_TOOLS)
	.tools/system/bin/pytest -p no:cacheprovider tests/system

lint-console: $(CONSOLE_TOOLS)
	cd $(CONSOLE) && node schemas.mjs && node_modules/.bin/tsc
	cd $(CONSOLE) && node_modules/.bin/biome ci --error-on-warnings

$(SYSTEM_TOOLS): tests/system/requirements.txt
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(CONSOLE_TOOLS): $(CONSOLE)/package-lock.json
	cd $(CONSOLE) && npm ci
