PYTHON ?= python3
# Versions for `test` (a list, `eras` or `all`), and further arguments for the target's own program.
ANSIBLE ?= 2.22
ARGS ?=
# Most end-to-end tests wait on a process, so several fit on a core.
JOBS ?= 6

CACHE := $(or $(FG_TEST_CACHE),$(CURDIR)/.cache)
TOOLS := $(CACHE)/tools/bin
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
export PATH := $(PATH):$(TOOLS)

.PHONY: build demo test test-go test-python test-slow sweep matrix conformance bench chaos lint proto dist

build:
	CGO_ENABLED=0 go build -trimpath -o python_shim/forkguard/bin/forkguard ./cmd/forkguard

demo:
	@echo "Making a virtual environment in .venv"
	@$(PYTHON) -m venv .venv
	@.venv/bin/python -m pip install -q --upgrade pip
	@echo "Installing Ansible there"
	@.venv/bin/python -m pip install -q 'ansible-core<2.23'
	@echo "Building forkguard; the first time, Go takes a few minutes to fetch and compile its libraries"
	@.venv/bin/python -m pip install -q .
	@PATH="$(CURDIR)/.venv/bin:$$PATH" forkguard demo

test: test-go test-python

test-go:
	go test -race -p 4 ./...

test-python: $(TOOLS)/.installed
	$(TOOLS)/pytest -n $(JOBS) --dist worksteal --ansible $(ANSIBLE) $(ARGS)

test-slow:
	$(MAKE) test-python ARGS="-m 'slow or ci' --ignore tests/sweep $(ARGS)"

sweep:
	$(MAKE) test-python JOBS=2 ARGS="-m slow -rP tests/sweep tests/differential $(ARGS)"

matrix:
	$(MAKE) test-python ANSIBLE=all

conformance bench chaos: build $(TOOLS)/.installed
	PYTHONPATH=tests $(TOOLS)/python -m $@ $(ARGS)

lint: $(TOOLS)/.installed
	command -v golangci-lint >/dev/null || GOBIN=$(TOOLS) go install $(GOLANGCI_LINT)
	golangci-lint run
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go vet ./...
	GOOS=linux GOARCH=arm64 CGO_ENABLED=0 go vet ./...
	$(TOOLS)/ruff check
	$(TOOLS)/mypy

# Needs protoc.
proto:
	GOBIN=$(TOOLS) go install google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN=$(TOOLS) go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative plugin/forkguard.proto

# Each platform gets a wheel, and the bare binary, which is all that `diagnose` needs.
dist: $(TOOLS)/.installed
	set -e; for platform in $(PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		$(TOOLS)/python -m build --wheel; \
		cp build/lib/forkguard/bin/forkguard dist/forkguard-$$GOOS-$$GOARCH; \
	done

$(TOOLS)/.installed: tests/requirements.txt
	$(PYTHON) -m venv $(CACHE)/tools
	$(TOOLS)/python -m pip install -q -r $<
	touch $@
