# Each target installs what it needs on Debian or Ubuntu. The labs make namespaces and disk images, which takes root.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=GPUFABRIC_SAMPLES,GPUFABRIC_ANSIBLE_BIN,GPUFABRIC_NODE_PYTHON)
BIN := $(CURDIR)/.venv/bin
WITH_TOOLS := env PATH="$(BIN):$(PATH):/usr/sbin:/sbin"
# The oldest ansible-core and node Python that we support. The second is empty where micromamba is missing.
OLDEST = GPUFABRIC_ANSIBLE_BIN=$(CURDIR)/.venv/oldest/ansible/bin GPUFABRIC_NODE_PYTHON=$(realpath .venv/oldest/python)
# The one that demo-packages.txt installs. A Python built by hand, as by pyenv, also runs the tests slower.
PYTHON ?= /usr/bin/python3
LAB_PROGRAMS := .venv/bin/promtool .venv/programs/ready .venv/gpu-programs/ready .venv/oldest-nccl
SHARED_OUT := --dist worksteal --quiet --durations 25
SIDE_BY_SIDE := --jobs --output-sync --no-print-directory
# micromamba has one cache for all its environments.
IN_TURN := flock .venv

.PHONY: demo docs check test lint lint-python lint-ansible sanity pytest pytest-oldest pytest-newest molecule test-long test-oldest test-gpu test-vm bench demo-packages packages vm-packages

demo: demo-packages .venv/demo-ready
	@$(SUDO) $(WITH_TOOLS) python -B -m tests.lab demo

# Needs no root and no Debian package.
check: lint-python
	$(BIN)/pytest --numprocesses auto --dist worksteal --quiet -m "not slow" tests/unit

# Lab tests measure real traffic, so at most three labs run at a time, and nothing else runs beside them.
test: .venv/bin/pip
	$(MAKE) $(SIDE_BY_SIDE) packages .venv/ready
	$(MAKE) $(SIDE_BY_SIDE) lint sanity $(LAB_PROGRAMS) .venv/collections/ready .venv/newest/ready
	$(MAKE) pytest-newest pytest
	$(MAKE) $(SIDE_BY_SIDE) pytest-oldest molecule

lint-python: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

lint: packages lint-python lint-ansible
	$(BIN)/mypy roles/fabric_verify/files/torch_all_reduce.py
	shellcheck roles/*/files/*.sh tests/lab/*.sh tests/*.sh docs/examples/*.sbatch

lint-ansible: .venv/ready
	$(WITH_TOOLS) ANSIBLE_COLLECTIONS_PATH=collections ansible-lint --offline </dev/null

docs: .venv/ready
	PYTHONPATH=collections $(BIN)/python -B -m tests.findings_page >docs/findings.md

sanity: packages .venv/ready .venv/oldest/ready
	$(WITH_TOOLS) $(OLDEST) sh tests/sanity.sh </dev/null

pytest: packages .venv/ready $(LAB_PROGRAMS)
	$(SUDO) $(WITH_TOOLS) pytest --numprocesses 3 $(SHARED_OUT) -m "not long and not oldest"

pytest-oldest: packages .venv/ready .venv/collections/ready .venv/oldest/ready
	$(SUDO) $(WITH_TOOLS) $(OLDEST) pytest --numprocesses 2 $(SHARED_OUT) -m oldest tests/integration

pytest-newest: .venv/ready .venv/newest/ready
	GPUFABRIC_ANSIBLE_BIN=$(CURDIR)/.venv/newest/ansible/bin $(BIN)/pytest --quiet tests/integration/test_ansible_internals.py

test-oldest: packages .venv/ready $(LAB_PROGRAMS) .venv/oldest/ready
	$(SUDO) $(WITH_TOOLS) $(OLDEST) pytest --numprocesses 3 $(SHARED_OUT) tests/integration

test-long: packages .venv/ready .venv/collections/ready .venv/programs/ready .venv/gpu-programs/ready .venv/oldest-nccl
	$(SUDO) $(WITH_TOOLS) pytest --numprocesses 2 $(SHARED_OUT) -m long

molecule: packages .venv/ready
	$(SUDO) $(WITH_TOOLS) molecule test --all </dev/null

# On a machine with a GPU. It installs nothing, so that it needs neither root nor a network.
TORCH_PYTHON ?= python3
GPU_OUTPUT ?= gpu-output
SOAK_SECONDS ?= 60
test-gpu:
	PYTHONPATH=collections $(or $(wildcard $(BIN)/python),python3) -B -m tests.gpu $(GPU_OUTPUT) \
		--torch-python $(TORCH_PYTHON) --soak-seconds $(SOAK_SECONDS)

test-vm: packages .venv/ready vm-packages
	$(SUDO) $(WITH_TOOLS) pytest --verbose tests/vm

bench: packages .venv/ready
	$(SUDO) $(WITH_TOOLS) PYTHONPATH=collections python -B -m tests.bench

demo-packages:
	@$(SUDO) sh tests/install-packages.sh tests/lab/demo-packages.txt

packages:
	@$(SUDO) sh tests/install-packages.sh tests/lab/demo-packages.txt tests/lab/packages.txt

vm-packages:
	@$(SUDO) sh tests/install-packages.sh tests/vm/packages.txt

# Unpacked, because installing the package would start a Prometheus server.
.venv/bin/promtool: | .venv/ready packages
	$(SUDO) apt-get update -qq
	cd .venv && (apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus)
	dpkg-deb --fsys-tarfile .venv/prom*.deb | tar -x -C .venv/bin --strip-components 3 ./usr/bin/promtool
	rm -f .venv/prom*.deb

# It waits for promtool, because two runs of apt-get update refuse each other.
.venv/programs/ready: tests/install-programs.sh | .venv/bin/promtool
	$(SUDO) apt-get update -qq
	$(IN_TURN) sh tests/install-programs.sh $(CURDIR)/.venv/programs

.venv/gpu-programs/ready: tests/install-gpu-programs.sh | .venv/bin/promtool
	sh tests/install-gpu-programs.sh $(CURDIR)/.venv/gpu-programs

.venv/collections/ready: tests/install-collections.sh | .venv/ready
	$(WITH_TOOLS) sh tests/install-collections.sh $(CURDIR)/.venv/collections

.venv/oldest/ready: tests/install-oldest.sh requirements.txt | .venv/ready
	$(IN_TURN) $(WITH_TOOLS) sh tests/install-oldest.sh $(CURDIR)/.venv/oldest

.venv/newest/ready: tests/install-newest.sh requirements.txt | .venv/ready
	$(IN_TURN) $(WITH_TOOLS) sh tests/install-newest.sh $(CURDIR)/.venv/newest

# The oldest NCCL that has a wheel. One environment holds one version, so it gets a folder.
.venv/oldest-nccl: | .venv/ready
	$(BIN)/pip install --quiet --no-deps --target $@ nvidia-nccl-cu12==2.16.2

.venv/ready: requirements.txt tests/requirements.txt tests/lab/demo-requirements.txt | .venv/bin/pip
	$(BIN)/pip install --quiet --requirement requirements.txt --requirement tests/requirements.txt
	touch $@

.venv/demo-ready: requirements.txt tests/lab/demo-requirements.txt | .venv/bin/pip
	$(BIN)/pip install --quiet --requirement requirements.txt --requirement tests/lab/demo-requirements.txt
	touch $@

.venv/bin/pip:
	$(PYTHON) -c "import ensurepip" 2>/dev/null || echo python3-venv | $(SUDO) sh tests/install-packages.sh -
	$(PYTHON) -m venv .venv
