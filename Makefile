PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-spawn lint docs corpus setup clean

demo: $(VENV)/.ready
	$(BIN)/anefw demo

test: setup
	$(BIN)/pytest -n auto --dist loadgroup -m "not slow"

test-slow: setup
	$(BIN)/pytest -n auto --dist loadgroup -m slow

# Workers start as they do on macOS.
test-spawn: setup
	$(BIN)/pytest -n auto --dist loadgroup -m "not slow" --spawn tests/pipeline

lint: setup
	$(BIN)/pip install --quiet --editable ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python docs/generate.py

corpus: setup
	$(BIN)/pip install --quiet --editable ".[corpus]"
	$(BIN)/python corpus/build.py
	for file in gated_conv.hwx gated_conv.ane rectify.hwx difference.td; do \
		$(BIN)/anefw asm corpus/programs/$${file%.*}.asm -o corpus/programs/$$file || exit 1; \
	done
	$(BIN)/python -m corpus.golden.build

setup: $(VENV)/.tests-ready

$(VENV)/.tests-ready: $(VENV)/.ready
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

# Compiling here keeps start-up quick where Python is told to write no bytecode.
$(VENV)/.ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "anefw needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q anefw plugins
	touch $@

clean:
	rm -rf $(VENV) build dist demo.db
