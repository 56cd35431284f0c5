"""Reruns the table of learning results. Finished runs are skipped, and stopped ones continue.

python benchmarks/learning.py [ROW ...]
"""

import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from explore57.callbacks.metrics_file import read_rows
from explore57.datamodules.ranks import usable_cores

COMMAND = [sys.executable, "-m", "explore57.app"]
FOLDER = Path("runs/learning")
UNTIL_SOLVED = "--evaluation.every 10_000 --evaluation.episodes 5 --evaluation.stop_at_success 0.9"
DOORKEY = f"--config minigrid --steps 200_000 {UNTIL_SOLVED}"


class Row(NamedTuple):
    flags: str
    seeds: int
    ranks: int = 1


ROWS = {
    "doorkey": Row(DOORKEY, seeds=4),
    "doorkey-no-bonus": Row(f"{DOORKEY} --config no-bonus", seeds=2),
    "doorkey-two-ranks": Row(f"{DOORKEY} --data.num_envs 8 --data.batch_size 8", seeds=3, ranks=2),
    "cartpole": Row("--data.env CartPole-v1", seeds=4),
}


def run(name: str, seed: int) -> dict[str, float]:
    """Train, then play 100 fresh episodes."""
    row, folder = ROWS[name], FOLDER / f"{name}-{seed}"
    result = folder / "test.json"
    if not result.exists():
        flags = [*row.flags.split(), f"--seed_everything={seed}", f"--trainer.devices={row.ranks}"]
        env = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run([*COMMAND, "fit", *flags, f"--run_dir={folder}"], env=env, check=True)
        result.write_bytes(subprocess.check_output([*COMMAND, "test", f"--run_dir={folder}"], env=env).splitlines()[-1])
    rows, _ = read_rows(folder / "metrics.jsonl")
    is_solved = any(each.get("eval/episodes") == 100 and each["eval/success_rate"] >= 0.9 for each in rows)
    return json.loads(result.read_text()) | {"is_solved": is_solved}


def main() -> None:
    lines = ["| Row | Steps to solve, by seed | Median | Test success | Test return |", "|---|---|---|---|---|"]
    for name in sys.argv[1:] or ROWS:
        row = ROWS[name]
        with ThreadPoolExecutor(max(1, usable_cores() // row.ranks)) as pool:
            results = list(pool.map(run, [name] * row.seeds, range(row.seeds)))
        steps = [each["env_steps"] if each["is_solved"] else float("inf") for each in results]
        shown = [f"{each / 1000:.0f}k".replace("infk", "-") for each in (*steps, statistics.median(steps))]
        success = ", ".join(f"{each['success_rate']:.0%}" for each in results)
        returns = ", ".join(f"{each['return_mean']:.3g}" for each in results)
        lines.append(f"| {name} | {', '.join(shown[:-1])} | {shown[-1]} | {success} | {returns} |")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
