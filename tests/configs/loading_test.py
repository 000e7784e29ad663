import pytest

from configs import loading
from input_pipeline.errors import InputError


def test_overrides_take_each_fields_type():
  overrides = {
    "data.source": "007",
    "data.classes": "'a', 'b'",
    "loss.semantic_weight": "2",
    "sampling.stochastic": "false",
  }
  config = loading.load("ssa2lign_cpu", overrides)
  assert [config[field] for field in overrides] == [
    "007",
    ("a", "b"),
    2.0,
    False,
  ]


@pytest.mark.parametrize(
  ("name", "overrides", "message"),
  [
    ("absent.py", {}, "absent.py: no such config"),
    (
      "ssa2lign_demo",
      {"epochs": "1.5", "data.source": "", "data.target": ""},
      "epochs: expected int",
    ),
  ],
)
def test_bad_config_is_named(name, overrides, message):
  with pytest.raises(InputError, match=message):
    loading.load(name, overrides | {"data.val": "", "data.test": ""})


def test_misspelt_field_in_a_config_file_is_named(tmp_path):
  (tmp_path / "mine.py").write_text(
    "from configs import fsvda_base\n"
    "def get_config():\n"
    "  config = fsvda_base.get_config()\n"
    "  config.data.shot = 3\n"
    "  return config\n"
  )
  with pytest.raises(InputError, match=r'mine\.py: .*"shot" does not exist'):
    loading.load(str(tmp_path / "mine.py"), {})
