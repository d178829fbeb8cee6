# The targets that need Python tools: SAM, cargo-lambda, the AWS CLI and the AWS emulator. The tools
# install themselves under .tools on first use, in two virtualenvs because their requirements clash.

PYTHON ?= python3
ARCH ?= arm64

MINISTACK_PACKAGES := ministack==1.5.33 aws-sam-translator==1.115.0 boto3==1.43.106 \
	awscli==1.46.3 pytest==9.2.0 ruff==0.17.8
SAM_PACKAGES := aws-sam-cli==1.170.0 cargo-lambda==1.9.2 cfn-lint==1.58.0 ziglang==0.17.1

MINISTACK_TOOLS := .tools/ministack/installed
SAM_TOOLS := .tools/sam/installed
WITH_SAM := PATH="$(CURDIR)/.tools/sam/bin:$$PATH"

BUNDLE_VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
BUNDLE := dist/tocsin-$(BUNDLE_VERSION)-$(ARCH)

.PHONY: lint-infra test-deployed dist deploy lambda

$(MINISTACK_TOOLS): PACKAGES := $(MINISTACK_PACKAGES)
$(SAM_TOOLS): PACKAGES := $(SAM_PACKAGES)
$(MINISTACK_TOOLS) $(SAM_TOOLS): infra/tools.mk
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@

# All Python, and the template.
lint-infra: $(MINISTACK_TOOLS) $(SAM_TOOLS)
	.tools/ministack/bin/ruff check --no-cache .
	.tools/ministack/bin/ruff format --no-cache --check .
	.tools/sam/bin/cfn-lint infra/template.yaml

# Deploys the binaries that `cargo build --workspace` made to the emulator, and drives them.
test-deployed: $(MINISTACK_TOOLS) $(SAM_TOOLS)
	.tools/ministack/bin/pytest -p no:cacheprovider tests/deployed

dist: $(SAM_TOOLS)
	$(WITH_SAM) infra/dist.sh $(ARCH) $(BUNDLE_VERSION) $(BUNDLE)

# Checked while reading the makefile, so that a missing variable does not cost a release build.
ifneq ($(filter deploy,$(MAKECMDGOALS)),)
ifeq ($(and $(CATALOG),$(STACK),$(ALARM_TOPIC)),)
$(error usage: make deploy CATALOG=DIR STACK=NAME ALARM_TOPIC=ARN [ENV=NAME] [ARCH=x86_64])
endif
endif

# Shells use ENV for their start-up file, so it counts only when it is given on the command line.
deploy: dist
	$(WITH_SAM) $(BUNDLE)/tocsin deploy --catalog "$(CATALOG)" --stack "$(STACK)" \
		--alarm-topic "$(ALARM_TOPIC)" $(if $(filter command,$(origin ENV)),--env "$(ENV)")

# Runs every function under `cargo lambda watch`. ONCE=1 exits after the payloads in events/.
lambda: $(MINISTACK_TOOLS) $(SAM_TOOLS)
	cargo build --workspace
	infra/lambda.sh $(if $(ONCE),--once)
