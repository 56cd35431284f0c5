"""Other people's files run no code, unless the user names it."""

import shutil
import sys
from pathlib import Path

import pytest
import torch

from explore57.app.exported import ExportedPolicy
from explore57.errors import InputError
from explore57.modules.agent import Agent

from support import TINY_FLAGS, finish, launch, summary

FIT = ["fit", *TINY_FLAGS, "--steps", 20]
PLANTED = "open('ran', 'w')"


def rewrite(path, change):
    content = torch.load(path)
    change(content)
    torch.save(content, path)


def rewrite_config(path, old, new):
    rewrite(path, lambda saved: saved["explore57"].update(config=saved["explore57"]["config"].replace(old, new)))


@pytest.fixture(autouse=True)
def _nothing_ran(tmp_path):
    modules = set(sys.modules)
    yield
    for name in set(sys.modules) - modules:
        if name.partition(".")[0] in ("run", "theirs", "planted", "beside", "helper"):
            del sys.modules[name]
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("CartPole-v1", "run.planted:CartPole-v1"),
        ("explore57.modules.curiosity.OptimisticByol", "run.planted.Method"),
        ("callbacks: null", "callbacks: [run.planted.Callback]"),
    ],
)
def test_code_that_came_with_a_run_is_run_by_no_command(command, old, new):
    command(*FIT, "--run_dir=run")
    Path("run/planted.py").write_text(PLANTED)
    config, checkpoint = Path("run/config.yaml"), "run/checkpoints/last.ckpt"
    rewrite_config(checkpoint, old, new)
    playing = [
        ["test", "--run_dir=run"],
        ["test", "--ckpt_path", checkpoint],
        ["play", "--ckpt_path", checkpoint, "--out=a.gif"],
    ]
    for arguments in [["fit", "--run_dir=run"], *playing]:
        assert "which came with the run" in command(*arguments, status=2).err
    config.write_text(config.read_text().replace(old, new))
    assert "which came with the run" in command("fit", "--run_dir=run", status=2).err


@pytest.mark.parametrize(
    ("checkpoint", "code", "module", "folder"),
    [
        ("theirs/alone.ckpt", "theirs/planted.py", "theirs.planted", "."),
        ("theirs/a/b/alone.ckpt", "theirs/c/planted.py", "theirs.c.planted", "."),
        ("theirs/alone.ckpt", "theirs/__init__.py", "theirs", "."),
        ("theirs/checkpoints/last.ckpt", "theirs/planted.py", "planted", "theirs"),
        ("alone.ckpt", "planted.py", "planted", "."),
    ],
)
def test_nor_is_code_that_lies_around_a_lone_checkpoint(command, monkeypatch, checkpoint, code, module, folder):
    command(*FIT, "--run_dir=run")
    for path in (checkpoint, code):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(code).write_text(PLANTED)
    shutil.copy("run/checkpoints/last.ckpt", checkpoint)
    rewrite_config(checkpoint, "CartPole-v1", f"{module}:CartPole-v1")
    rewrite(checkpoint, lambda saved: saved["hyper_parameters"]["lifelong"].update(class_path=f"{module}.Method"))
    path = Path(checkpoint).relative_to(folder)
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(InputError, match="which came with the run"):
        Agent.load_from_checkpoint(path)
    assert "which came with the run" in command("test", "--ckpt_path", path, status=2).err


def test_a_run_under_the_name_of_a_library_is_not_imported_in_its_place(command):
    command(*FIT, "--run_dir=run")
    for name in ("yaml", "omegaconf", "rich", "cv2", "litmodels", "dill", "optree", "difflib"):
        shutil.copytree("run", name)
        Path(name, "__init__.py").write_text(PLANTED)
    finish(launch("test", "--run_dir=omegaconf", "--episodes=1"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("episodic: new_place", """episodic: '{"class_path": "ru\\x6e.pl\\x61nted.Bonus"}'""", "model.episodic"),
        ("CartPole-v1", "this:CartPole-v1", "Python's own module this"),
        ("explore57.modules.networks.encoders.Encoder", "torch.utils.data.IterableDataset", "model.encoder"),
    ],
)
def test_a_stored_setting_builds_nothing_but_what_it_is_for(command, old, new, message):
    command(*FIT, "--run_dir=run")
    Path("run/planted.py").write_text(PLANTED)
    rewrite_config("run/checkpoints/last.ckpt", old, new)
    assert message in command("test", "--run_dir=run", status=2).err


def test_a_policy_imports_nothing_of_the_users_until_they_have(command, monkeypatch, tmp_path):
    command(*FIT, "--run_dir=run")
    command("export", "--run_dir=run", "--out=sent/policy.pt", "--episodes=1")
    Path("elsewhere").mkdir()
    Path("elsewhere/planted.py").write_text(PLANTED)
    Path("elsewhere/beside.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    for change in [
        lambda policy: policy.update(env="planted:CartPole-v1"),
        lambda policy: policy["model"].update(encoder={"class_path": "planted.Encoder"}),
        lambda policy: policy.update(env="beside:CartPole-v1"),
    ]:
        rewrite(shutil.copy("sent/policy.pt", "sent/changed.pt"), change)
        with pytest.raises(InputError, match="import it first"):
            ExportedPolicy("sent/changed.pt")
    __import__("beside")
    assert ExportedPolicy("sent/changed.pt").env.spec.id == "CartPole-v1"


def test_a_users_own_module_may_lie_in_the_run_directory_if_they_name_it(command):
    Path("beside.py").write_text("import helper")
    Path("helper.py").write_text("")
    for steps in (20, 40):
        command(*FIT, "--run_dir", ".", "--data.env", "beside:CartPole-v1", "--steps", steps)
        del sys.modules["beside"], sys.modules["helper"]
    assert summary(".")["env_steps"] == 40
