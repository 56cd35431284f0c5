import pytest

from explore57.datamodules import memory
from explore57.errors import InputError

from support import fit, tiny


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")]
)
def test_the_limit_of_an_enclosing_cgroup_counts(tmp_path, monkeypatch, line, file):
    (tmp_path / "own").write_text(line + "\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("123456\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    assert memory.memory_limit() == 123456


def test_incompressible_frames_are_refused_after_one_block(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 8e9)
    agent, data = tiny("toy_envs:Noise-v0", {"space": "screen"}, capacity=100_000)
    with pytest.raises(InputError, match=r"capacity 100,000 needs 10\.1 GB.* would fit"):
        fit(agent, data)
    assert data.env_steps == 16
