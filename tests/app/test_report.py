"""`report`, on runs whose numbers are known."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from explore57.app.report.statistics import AGGREGATES, estimate
from explore57.trust import CONFIG_HEADER

from support import contents

REPORT = ["report", "runs", "--out", "report"]


def write_run(
    place, seed, returns, *, env="CartPole-v1", env_kwargs=None, finished=True, model=None, changes=(), **more
):
    folder = Path("runs", place, f"seed-{seed}")
    folder.mkdir(parents=True)
    settings = {"seed_everything": seed, "steps": 10_000 * len(returns), "data": {"env": env, "env_kwargs": env_kwargs}}
    settings |= more if finished else {"steps": 30_000}
    (folder / "config.yaml").write_text(CONFIG_HEADER + yaml.safe_dump(settings | {"model": model or {"x": 1}}))
    rows = [
        {"step": 10_000 * index, "eval/return_mean": score, "eval/success_rate": float(score > 0)}
        for index, score in enumerate(returns, start=1)
    ]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "summary.json").write_text(
        json.dumps({"finished": finished, "env_steps": 10_000 * len(returns), "changes": changes})
    )
    return folder


def read_csv(name):
    return list(csv.DictReader(Path("report", name).read_text(encoding="utf-8-sig").splitlines()))


def test_two_methods_five_seeds_one_unfinished(command):
    for seed in range(5):
        write_run("maze/default", seed, [0, seed, seed + 1])
        write_run("maze/no-bonus", seed, [0, 0, seed == 0][: 2 if seed == 4 else 3], finished=seed != 4)
    table = command(*REPORT).out
    assert "| maze | default | 5 of 5 | 30k, 20k, 20k, 20k, 20k | 20k | 4 of 4 | 3 (1.8 to 4.2) |" in table
    assert "| 1 of 5 | 30k, >30k, >30k, >30k, >20k (unfinished) | unsolved |" in table
    assert "0.25 (0 to 0.75) from 4 of 5 seeds" in table
    assert "- runs/maze/no-bonus/seed-4: unfinished at 20,000 steps" in table
    assert [row["solved_at"] for row in read_csv("runs.csv")][5:] == ["30000", "", "", "", ""]
    assert [float(row["mean"]) for row in read_csv("curves.csv")] == [0, 2, 3, 0, 0]
    assert Path("report/curves.png").read_bytes().startswith(b"\x89PNG")
    assert Path("report/curves.pdf").read_bytes().startswith(b"%PDF")
    assert "| 2 of 5 | >30k, >30k, >30k, 30k, 20k |" in command(*REPORT, "--solved_return", 4).out


def test_methods_are_chosen_ordered_and_labelled_in_a_figure_fit_for_print(command):
    for seed, method in enumerate(["default", "icm", "rnd"]):
        write_run(f"maze/{method}", seed, [seed, 7])
    command(*REPORT, "--methods", "rnd", "default", "--labels", "RND", "Ours")
    assert [(row["method"], row["seed"], row["step"], row["value"]) for row in read_csv("seeds.csv")] == [
        ("RND", "2", "10000", "2"),
        ("RND", "2", "20000", "7"),
        ("Ours", "0", "10000", "0"),
        ("Ours", "0", "20000", "7"),
    ]
    assert round(Image.open("report/curves.png").info["dpi"][0]) == 300
    pdf = Path("report/curves.pdf").read_bytes()
    assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)
    assert "only default icm rnd" in command(*REPORT, "--methods", "rdn", status=2).err
    assert "one of --labels for each" in command(*REPORT, "--labels", "Ours", status=2).err


def test_atari_aggregates_are_human_normalised(command):
    games = {"Freeway": (29.6, [2, 4]), "MontezumaRevenge": (4753.3, [0, 0]), "Venture": (1187.5, [0.2, 0.4])}
    for game, (human, shares) in games.items():
        for seed, share in enumerate(shares):
            write_run(f"{game}/default", seed, [share * human], env=f"ALE/{game}-v5")
    row = command(*REPORT).out.splitlines()[-2]
    assert row.startswith("| default | 1.1 (0.733 to 1.47) | 0.433 (0.4 to 0.467) | 0.3 (0.2 to 0.4) | 0.65 (")
    assert Path("report/atari.pdf").exists()


@pytest.mark.parametrize("name", AGGREGATES)
def test_intervals_match_a_slow_stratified_bootstrap(name):
    rng = np.random.default_rng(0)
    games = [rng.normal(centre, 0.2, seeds) for centre, seeds in [(0.1, 3), (0.5, 5), (0.9, 4), (3, 4)]]
    slow = {
        "Mean": lambda drawn: np.mean([game.mean() for game in drawn]),
        "Capped mean": lambda drawn: np.mean([min(max(game.mean(), 0), 1) for game in drawn]),
        "Median": lambda drawn: np.median([game.mean() for game in drawn]),
        "Interquartile mean": lambda drawn: np.sort(np.concatenate(drawn))[4:12].mean(),
    }[name]
    draws = [slow([rng.choice(game, len(game)) for game in games]) for _ in range(1000)]
    expected = [slow(games), *np.percentile(draws, [2.5, 97.5])]
    np.testing.assert_allclose(estimate(games, AGGREGATES[name]), expected, atol=0.02)


@pytest.mark.parametrize(
    ("place", "other", "message"),
    [
        ("Freeway/rnd", {"env_kwargs": {"repeat_action_probability": 0.25}}, "repeat_action_probability = 0.0"),
        ("Venture/default", {"env": "ALE/Venture-v5", "env_kwargs": {"frameskip": 2}}, "frameskip = 4"),
        ("Freeway/default", {"model": {"x": 2}}, "model.x = 1"),
        ("Freeway/default", {"model": {"x": 1, "lifelong": {"class_path": "Rnd"}}}, "model.lifelong.class_path = None"),
        ("Freeway/default", {"data": {"env": "ALE/Freeway-v5", "replay_ratio": 16}}, "data.replay_ratio = None"),
        ("Freeway/default", {"trainer": {"devices": 2}}, "trainer.devices = None"),
        ("Freeway/default", {"steps": 9000}, "steps = 10000"),
        ("Freeway/default", {"changes": [{"step": 5, "setting": "data.capacity", "from": 1}]}, "was 1 until step 5"),
    ],
)
def test_unlike_runs_are_not_pooled_and_the_old_report_stays(command, place, other, message):
    write_run("Freeway/default", 0, [1], env="ALE/Freeway-v5")
    Path("report").mkdir()
    Path("report/table.md").write_text("the old one")
    write_run(place, 1, [1], **{"env": "ALE/Freeway-v5"} | other)
    assert message in command(*REPORT, status=2).err
    assert contents("report") == {Path("report/table.md"): b"the old one"}


def test_half_written_runs_are_flagged_and_names_stay_text(command):
    assert "no folder" in command(*REPORT, status=2).err
    write_run("maze/default", 0, [])
    assert "has logged nothing yet" in command(*REPORT, status=2).err
    (write_run("maze/default", 1, [1]) / "metrics.jsonl").write_text("\0\0\n")
    write_run("=1+1/_$a^$|<b>", 0, [1])
    table = command(*REPORT).out
    assert "seed-1: its files are damaged" in table
    assert r"| \_\$a^\$\|\<b> |" in table
    assert read_csv("runs.csv")[0]["task"] == "'=1+1"


def test_mlflows_copy_of_a_config_is_no_run(command):
    config = write_run("maze/default", 0, [1]) / "config.yaml"
    copy = Path("runs/mlartifacts/0a/artifacts/config.yaml")
    copy.parent.mkdir(parents=True)
    copy.write_text(config.read_text())
    assert "Flagged" not in command(*REPORT).out


def test_a_seed_that_was_solved_early_pools_with_those_that_used_the_budget(command):
    write_run("maze/default", 0, [1], steps=30_000)
    write_run("maze/default", 1, [0, 0, 0])
    assert "| 1 of 2 | 10k, >30k |" in command(*REPORT).out


def test_folders_of_one_name_stay_apart_and_links_are_followed_once(command):
    for seed, name in enumerate(["baseline", "tuned", "linked"]):
        write_run(name, seed, [seed]).rename(f"runs/{name}/run")
    Path("runs/linked").symlink_to(Path("runs/linked").rename("elsewhere").resolve())
    for name, target in [("again", "tuned"), ("loop", "."), ("broken", "nowhere")]:
        Path("runs", name).symlink_to(target)
    table = command(*REPORT).out
    assert [(row["method"], row["final_return"]) for row in read_csv("runs.csv")] == [
        ("baseline/run", "0"),
        ("linked/run", "2"),
        ("tuned/run", "1"),
    ]
    assert "runs/again: it is the same folder as runs/tuned" in table
    assert "runs/broken: it is a broken link" in table


def test_only_saved_points_count_and_only_the_last_steps_evaluation_is_final(command):
    killed, unevaluated = (write_run(f"maze/{name}", 0, [0, 0, 5]) for name in ("killed", "unevaluated"))
    (killed / "summary.json").write_text('{"finished": false, "env_steps": 20000}')
    (unevaluated / "summary.json").write_text('{"finished": true, "env_steps": 35000}')
    command(*REPORT)
    assert [(row["solved_at"], row["final_return"]) for row in read_csv("runs.csv")] == [("", ""), ("30000", "")]


def test_a_game_outside_the_aggregates_is_named(command):
    for place in ("Freeway/default", "Freeway/rnd", "Venture/default"):
        write_run(place, 0, [1], env=f"ALE/{place.partition('/')[0]}-v5")
    assert "Venture/default/seed-0: not in the Atari aggregates" in command(*REPORT).out
