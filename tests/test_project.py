"""The shape of the project, and that it works once installed."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from wirewren.daemon.alerts.signatures import Signature
from wirewren.daemon.synthetic.demo import demo_traffic

ROOT = Path(__file__).parents[1]


def own_imports(folder):
    sources = (path.read_text() for path in (ROOT / folder).rglob("*.py"))
    return {
        name for text in sources for name in re.findall(r"(?:from|import) wirewren\.(\S+)", text)
    }


def test_imports_go_one_way():
    assert {name.split(".")[0] for name in own_imports("feature_extraction")} == {
        "feature_extraction"
    }
    borrowed = {name for name in own_imports("models") if not name.startswith("models")}
    basics = ("errors", "jit", "output", "schema")
    assert borrowed == {f"feature_extraction.{name}" for name in basics}


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_manual_lists_every_signature():
    page = (ROOT / "docs" / "alerts.md").read_text()
    for kind in (signature.value for signature in Signature):
        assert f"| {kind.signature_id} | {kind.title} | {kind.severity_from_inside}" in page


def test_the_manuals_python_example_runs(tmp_path, monkeypatch, capsys):
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S
    )
    monkeypatch.chdir(tmp_path)
    demo_traffic().write_pcap(Path("office.pcap"))
    exec(example, {})
    assert "Scan from outside" in capsys.readouterr().out


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_outside_the_checkout(require, tmp_path, source):
    require(shutil.which("uv") and (ROOT / ".git").exists(), "uv and a git checkout")

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("uv", "build", "--out-dir", "dist", ROOT)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run("uv", "venv", "installed")
    run("uv", "pip", "install", "--python", "installed", requirement)
    assert run(tmp_path / "installed/bin/wirewren", "demo").stdout.count("Why:") == 5
