PYTHON ?= python3
VIDALIGN := .venv/bin/python main.py
# CUDA's gigabytes are downloaded only where a GPU answers.
CUDA := $(shell nvidia-smi -L >/dev/null 2>&1 && echo '[cuda]')

.PHONY: demo test

demo: .venv/installed
	@$(VIDALIGN) --config=configs/ssa2lign_demo.py --workdir=runs/demo/unadapted --config.method=source_only
	@$(VIDALIGN) --config=configs/ssa2lign_demo.py --workdir=runs/demo/adapted
	@.venv/bin/python -m input_pipeline.rig runs/demo/cameras
	@$(VIDALIGN) sync runs/demo/cameras/tripod.mp4 runs/demo/cameras/handheld.mp4

test: .venv/installed-dev
	.venv/bin/python -m pytest -n 2 --dist loadfile

.venv/installed: pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -e '.$(CUDA)'
	touch $@

.venv/installed-dev: .venv/installed
	.venv/bin/python -m pip install --quiet -e '.[dev]'
	touch $@
