# The tests that drive `tocsin dev` from outside: its console in Chromium, and its API by schemathesis.

PYTHON ?= python3
SYSTEM_TOOLS := .tools/system/installed

.PHONY: test-outside

test-outside: $(SYSTEM_TOOLS)
	.tools/system/bin/pytest -p no:cacheprovider tests/system

$(SYSTEM_TOOLS): tests/system/requirements.txt
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
