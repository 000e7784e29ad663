import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_requirements_are_the_dependencies_with_cuda():
  project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
  lines = (ROOT / "requirements.txt").read_text().splitlines()[1:]
  assert any(line.startswith("jax[cuda12]") for line in lines)
  assert [line.replace("[cuda12]", "") for line in lines] == project[
    "dependencies"
  ]
