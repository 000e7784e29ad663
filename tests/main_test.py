import pytest

import main


def test_overrides_parse_with_or_without_an_equals_sign():
  args = main.parse(
    ["--config.a.b=x=y", "--config=c", "--config.d", "1", "--workdir=w"]
  )
  assert (args.config, args.overrides) == ("c", {"a.b": "x=y", "d": "1"})


@pytest.mark.parametrize(
  "argv",
  [
    [],
    ["--config=c"],
    ["predict", "a.mp4"],
    ["prepare", "a", "--out=b", "--config.seed=1"],
  ],
)
def test_usage_error_exits_with_2(argv):
  with pytest.raises(SystemExit) as stop:
    main.main(argv)
  assert stop.value.code == 2


def test_bad_input_is_one_message_on_standard_error(tmp_path, capsys):
  assert main.main(["predict", f"--workdir={tmp_path}", "a.mp4"]) == 2
  message = f"error: {tmp_path}: holds no finished run; train it first\n"
  assert tuple(capsys.readouterr()) == ("", message)
