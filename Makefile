# Every target sets up its environment itself. ARGS goes to JupyterLab or pytest.
PYTHON ?= python3
ARGS ?=
IN_VENV = . .venv/bin/activate &&

.PHONY: help lab test colab lint dev torch

help:
	@echo "make lab    open the tour in JupyterLab"
	@echo "make test   run the tests"
	@echo "make colab  run a part of them on Colab's versions of the packages"
	@echo "make lint   check style, types and the direction of imports"
	@echo "make torch  add PyTorch to .venv, for the tests that need it"
	@echo "make dev    only set up .venv for development"

# On a rented GPU, the only user is often root.
lab:
	@$(PYTHON) scripts/environment.py lab
	$(IN_VENV) exec jupyter lab --LabApp.default_url=/lab/tree/notebooks/tour.ipynb --allow-root $(ARGS)

test: dev
	$(IN_VENV) pytest -n 2 --dist loadgroup $(ARGS)

colab:
	$(PYTHON) scripts/colab.py $(ARGS)

lint: dev
	$(IN_VENV) ruff check
	$(IN_VENV) ruff format --check
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports

dev:
	@$(PYTHON) scripts/environment.py dev

# pip takes the CPU build, 2.13.0+cpu, wherever its index or its folders of wheels have that.
torch: dev
	$(IN_VENV) pip install --disable-pip-version-check --quiet torch==2.13.0 ninja
