PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
CLINIC := examples/clinic

.PHONY: setup demo test test-all lint

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[models,train,speakers,speak,cluster,dev]'
	touch $@

demo: setup
	$(BIN)/afterword adapt --model facebook/wav2vec2-base-960h \
		--text $(CLINIC)/notes.txt --phrases $(CLINIC)/drugs.txt \
		--dev $(CLINIC)/dev.jsonl --test $(CLINIC)/test.jsonl -o build/clinic
	$(BIN)/afterword transcribe $(CLINIC)/audio/test-04.opus --model build/clinic -o build/test-04.txt
	@cat build/test-04.txt

test: setup
	$(PYTEST)

test-all: setup
	$(PYTEST) --slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
