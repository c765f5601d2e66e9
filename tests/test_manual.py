"""The manual's examples, page by page, in a scratch folder with stand-ins for their inputs.

A new page needs nothing here, unless it uses a program that `NOT_RUN` does not list.
"""

import ast
import itertools
import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer.main

from support import manual, stand_ins
from support.batches import batch, demo_records
from support.manual import ROOT
from support.program import WIREWREN, wirewren
from wirewren.daemon.cli.app import app
from wirewren.daemon.kafka.wire import arrow_form
from wirewren.daemon.settings import load_settings
from wirewren.feature_extraction.content.patterns import load_patterns

pytestmark = pytest.mark.lengthy(70)

# Why a command is only parsed: by bash, and where it is wirewren's or a benchmark's, by that too.
NOT_RUN = {
    r"^wirewren (run|sensor|scorer|check)\b": "needs root or a broker; see tests/daemon/service",
    r"--spark|^spark-submit ": "needs a cluster; the tests of Spark start their own",
    r"^(python3? )?(-m )?(benchmarks[./]|wirewren\.daemon\.shipping)": "takes minutes",
    r"^(install|systemctl|runuser|cache=)": "needs root; tests/deploy runs it in a container",
    r"^(apt-get|ln|editor|tail|sudo)\b": "changes or watches a real host",
    r"^(python3 -m venv|\S*pip install|uv (sync|tool|pip))": "installs; see test_installing.py",
    r"^pytest\b": "is what runs this test",
}
# Why a Python example is only compiled, and its imports tried.
NOT_EXECUTED = {r"LiveSensor\(": "needs root", r"spark|Spark": "needs a cluster"}
LANGUAGES = {"sh", "python", "toml", "json", "ini", "csv", "text", ""}

_OUTPUT_MARKS = ("-o", "--output", "--html", ">")
_ALERT_ID = r"\b(ID|[0-9a-f]{12})\b"
_ONLY_PARSE = """
import argparse, os, runpy, sys
parse = argparse.ArgumentParser.parse_args
argparse.ArgumentParser.parse_args = lambda parser: (parse(parser), os._exit(0))
sys.argv.pop(0)
if sys.argv[0] == "-m":
    sys.argv.pop(0)
    runpy.run_module(sys.argv[0], run_name="__main__")
else:
    sys.path[0] = os.path.dirname(sys.argv[0])
    runpy.run_path(sys.argv[0], run_name="__main__")
"""


def pages_with(language):
    return sorted({block.page for block in manual.blocks(language)})


def blocks_of(page, language):
    return [block for block in manual.blocks(language) if block.page == page]


def parse_only(words):
    for word in words:
        if word.startswith(("deploy/", "benchmarks/", "tests/")):
            assert list(ROOT.glob(word)), f"{word} is not in the project"
    is_wrapped = words[0] == "runuser" or "spark-submit" in words
    if words[0] == "wirewren" or is_wrapped:
        program = max(at for at, word in enumerate(words) if word in ("wirewren", "train.py"))
        name, *arguments = words[program + 1 :]
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    elif any(word.startswith("benchmarks") for word in words[:3]):
        arguments = words[words[0].startswith("python") :]
        command = [sys.executable, "-c", _ONLY_PARSE, *arguments]
        subprocess.run(command, cwd=ROOT, check=True, timeout=120)


def an_alerts_id():
    """Of an alert that the stand-in capture gives, and that `detect` has thereby stored."""
    stand_ins.provide("alerting.pcap")
    event = json.loads(wirewren("detect", "--json", "alerting.pcap")[1].splitlines()[0])
    return event["alert"]["metadata"]["alert_id"][0]


def run(line):
    """Only wirewren is ever run, and absolute paths are moved into the scratch folder."""
    line = re.sub(r"(?<=[ =>])~?/", "./", line)
    line = re.sub(r"^tcpdump [^|]*-w - ", "cat live.pcap ", line)
    if re.search(r"wirewren (explain|mark) |--normal ", line):
        line = re.sub(_ALERT_ID, an_alerts_id(), line)
    if "--model" not in line:  # the shipped one takes five times as long
        line = line.replace("wirewren learn", "wirewren learn --model small.model")
    assert re.fullmatch(r"(cat \S+ \| )?wirewren [^|;&$`]*(#.*)?", line), (
        f"{line}: cannot be run here; give the reason in NOT_RUN"
    )
    words = shlex.split(line, comments=True)
    for before, word in itertools.pairwise(words):
        if before not in _OUTPUT_MARKS:
            stand_ins.provide(word)
    script = f'set -o pipefail; PATH="{WIREWREN.parent}:$PATH"; {line}'
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    for before, word in itertools.pairwise(words):
        assert before not in _OUTPUT_MARKS or Path(word).stat().st_size, f"{line}: {word} is empty"


@pytest.mark.parametrize("page", pages_with("sh"))
def test_commands(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks_of(page, "sh"):
        subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
        for line in block.lines:
            line = re.sub(r"^(sudo )?(uv run (--\S+ (spark )?)*|\.venv/bin/(?=python))?", "", line)
            words = shlex.split(line, comments=True)
            if any(re.search(pattern, " ".join(words)) for pattern in NOT_RUN):
                parse_only(words)
            elif words:
                run(line)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples(page, tmp_path, monkeypatch, capsys):
    """A page's examples share their names. `value` is the message that wire-format.md reads."""
    monkeypatch.chdir(tmp_path)
    names = {"value": arrow_form.encode(batch(demo_records()[:10]))}
    for block in blocks_of(page, "python"):
        tree = ast.parse(block.text)
        if any(re.search(pattern, block.text) for pattern in NOT_EXECUTED):
            tree.body = [n for n in tree.body if isinstance(n, ast.Import | ast.ImportFrom)]
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = re.sub(r"^~?/(?=\w)", "./", node.value)
                if node.value.startswith("benchmarks/"):
                    node.value = str(ROOT / node.value)
                else:
                    stand_ins.provide(node.value)
        exec(compile(tree, page, "exec"), names)
        assert capsys.readouterr().out or "print(" not in ast.unparse(tree), block.text


@pytest.mark.parametrize("page", pages_with("toml"))
def test_settings_and_patterns(page, tmp_path):
    for block in blocks_of(page, "toml"):
        (file := tmp_path / "example.toml").write_text(block.text)
        if "protocols" in tomllib.loads(block.text):
            load_patterns([file])
        else:
            load_settings(file)


def test_no_example_hides_under_another_language():
    assert {block.language for block in manual.blocks()} <= LANGUAGES
    for block in manual.blocks("", "text"):
        assert not re.search(r"(?m)^(\$ )?(uv run|wirewren \w+ )", block.text), block
