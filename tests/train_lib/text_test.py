from train_lib import text


def test_names_stay_text_in_every_format():
  table = [["a_b", "<b>|*x*"], ["[x](y)", r"\input{f} 5% ±"]]
  assert text.markdown(table).splitlines() == [
    r"| a_b | \<b>\|\*x\* |",
    "|---|---|",
    r"| [x]\(y) | \\input{f} 5% ± |",
  ]
  assert r"{[}x{]}(y) & \textbackslash{}input\{f\} 5\% $\pm$ \\" in text.latex(
    table, ""
  )
  assert list(map(text.spreadsheet_cell, ["=1+1", "a-b"])) == ["'=1+1", "a-b"]
