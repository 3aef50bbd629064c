PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CLINIC := examples/clinic

.PHONY: setup demo test lint

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[models,train,speakers,speak,cluster,dev]'
	touch $@

demo: setup
	$(BIN)/afterword adapt --model facebook/wav2vec2-base-960h \
		--text $(CLINIC)/notes.txt --phrases $(CLINIC)/drugs.txt \
		--dev $(CLINIC)/dev.jsonl --test $(CLINIC)/test.jsonl -o build/clinic
	$(BIN)/afterword transcribe $(CLINIC)/audio/test-04.opus --model build/clinic -o build/test-04.txt
	@cat build/test-04.txt

test: setup
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
