import tomllib
from pathlib import Path

from click.testing import CliRunner

from spillway.cli import main
from spillway.cli.export import FILES

ROOT = Path(__file__).parents[2]


def export(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)])


def test_it_writes_the_committed_files_and_can_be_repeated(tmp_path):
    assert export(tmp_path / "new").exit_code == export(tmp_path / "new").exit_code == 0
    committed = [*ROOT.glob("dashboards/*.json"), ROOT / "ops/prometheus/rules.yml", ROOT / "docs/runbook.md"]
    written = {path.name: path.read_bytes() for path in tmp_path.glob("new/*/*")}
    assert written == {path.name: path.read_bytes() for path in committed}


def test_an_edited_file_stops_it_unless_forced(tmp_path):
    rules = tmp_path / "prometheus/rules.yml"
    rules.parent.mkdir()
    rules.write_text("mine")
    result = export(tmp_path)
    assert result.exit_code == 1 and str(rules) in result.output
    assert (rules.read_text(), (tmp_path / "dashboards").exists()) == ("mine", False)
    assert export(tmp_path, "--force").exit_code == 0
    assert "SpillwayRetryBudgetBurn" in rules.read_text()


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "dashboards").touch()
    result = export(tmp_path)
    assert result.exit_code == 1 and "dashboards" in result.output


def test_the_wheel_carries_all_that_is_exported():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    names = [path.relative_to(ROOT).as_posix() for pattern in FILES for path in ROOT.glob(pattern)]
    assert build["targets"]["wheel"]["force-include"] == {name: f"spillway/shipped/{name}" for name in names}
