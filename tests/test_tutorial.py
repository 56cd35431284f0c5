"""The tutorial's files and commands, with a budget that is too short to learn in."""

import re
import shlex
from pathlib import Path

from support import TESTS, TINY_FLAGS, curve

SHORTER = {"fit": [*TINY_FLAGS, "--steps=120"], "sweep": [*TINY_FLAGS, "--steps=120", "--seeds", 0]}


def test_the_tutorial_runs_from_its_first_file_to_its_figure(command, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (TESTS.parent / "docs/tutorial.md").read_text(), re.DOTALL):
        if language in ("python", "yaml"):
            Path(text.split()[1]).write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            _, subcommand, *flags = shlex.split(line)
            printed = command(subcommand, *flags, *SHORTER.get(subcommand, [])).out
    assert re.findall(r"\| lock-CodeLock-v0 \| ([\w ]+) \|", printed) == ["Default", "Visits", "No bonus"]
    assert 0 < curve("runs/lock/lock-CodeLock-v0/visits/seed-0", "curiosity/episodic")[-1][1] < 1
    assert Path("figures/curves.pdf").exists()
