#!/usr/bin/env bash
# Installs the last commit outside the checkout, and runs each command.
#
#   benchmarks/installation.sh wheel|git [PYTHON]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${2:-python3}" -m venv "$scratch/venv"
cd "$scratch"
export PATH=$scratch/venv/bin:$PATH VIDALIGN_CACHE=$scratch/cache

if [[ $1 == wheel ]]; then
  pip wheel --quiet --no-deps "git+file://$checkout"
  pip install --quiet vidalign-*.whl
else
  pip install --quiet "git+file://$checkout"
fi

vidalign --config=ssa2lign_demo --workdir=run --config.epochs=1
vidalign export --workdir=run --out model
vidalign predict --workdir=model cache/generated/*/night/test/up/000.mp4
python -m input_pipeline.rig cameras
vidalign sync cameras/*.mp4
python -c "
import pathlib, input_pipeline.flights as flights
flights.survey(pathlib.Path('flight'), (400, 300), 2, 3)"
vidalign mosaic flight --out pano.png
