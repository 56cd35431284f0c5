"""Times a finished sweep, a report over 100 runs, and a long video. Run it on a quiet machine.

python benchmarks/sharing.py [VIDEO_STEPS]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import psutil

COMMAND = [sys.executable, "-m", "explore57.app"]
SWEEP = [
    "sweep",
    "--steps=4000",
    "--reporting.every=20",
    "--evaluation.every=200",
    "--data.replay_ratio=1",
    "--out=runs",
]


def timed(*arguments: str) -> tuple[float, float]:
    """Seconds, and the peak memory in GB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, peak / 1e9


def main(video_steps: int = 2000) -> None:
    timed(*SWEEP, "--data.num_envs=2")
    print(f"a finished sweep: {timed(*SWEEP, '--data.num_envs=2')[0]:.1f} s")

    for index in range(100):  # copies of one real run, as 5 tasks x 4 methods x 5 seeds
        copy = Path(f"copies/task-{index // 20}/method-{index // 5 % 4}/seed-{index % 5}")
        shutil.copytree("runs/CartPole-v1/default/seed-0", copy, ignore=shutil.ignore_patterns("*.ckpt", "*.npz"))
        config = copy / "config.yaml"
        config.write_text(re.sub("seed_everything: 0", f"seed_everything: {index % 5}", config.read_text()))
    print(f"a report over 100 runs: {timed('report', 'copies', '--out=report')[0]:.1f} s")

    atari = ["--config=atari", "--data.env=ALE/Pitfall-v5", "--data.num_envs=1", "--evaluation.episodes=0"]
    timed("fit", *atari, "--steps=40", "--video.max_steps=0", "--run_dir=atari")
    for steps in (video_steps // 10, video_steps):
        seconds, peak = timed("play", "--run_dir=atari", "--out=video.mp4", f"--max_steps={steps}")
        with av.open("video.mp4") as video:
            frames = video.streams.video[0].frames
        print(f"a video of {frames:,} Atari steps: {seconds:.1f} s, {frames / seconds:.0f} a second, {peak:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*map(int, sys.argv[1:]))
