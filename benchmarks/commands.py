"""Times whole commands: help, solving a task, a finished sweep, a report and a video. Run it on a quiet machine.

python benchmarks/commands.py [VIDEO_STEPS]
"""

import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import av
from timing import scratch_folder, time_command

from explore57.app.run_directory import RunDirectory

SWEEP = [
    "sweep",
    "--steps=4000",
    "--reporting.every=20",
    "--evaluation.every=200",
    "--data.replay_ratio=1",
    "--out=runs",
]


def main(video_steps: int = 2000) -> None:
    print(f"--help: {time_command('--help')[0]:.2f} s; fit --help: {time_command('fit', '--help')[0]:.1f} s")
    solve = ["--config=demo", "--data.env=MiniGrid-MultiRoom-N4-S5-v0", "--run_dir=rooms"]
    seconds, _ = time_command("fit", *solve)
    steps = RunDirectory(Path("rooms")).read_summary()["env_steps"]
    print(f"solving MultiRoom-N4-S5: {seconds:.1f} s, {steps:,} steps")

    time_command(*SWEEP, "--data.num_envs=2")
    print(f"a finished sweep: {time_command(*SWEEP, '--data.num_envs=2')[0]:.1f} s")

    for index in range(100):  # copies of one real run, as 5 tasks x 4 methods x 5 seeds
        copy = Path(f"copies/task-{index // 20}/method-{index // 5 % 4}/seed-{index % 5}")
        shutil.copytree("runs/CartPole-v1/default/seed-0", copy, ignore=shutil.ignore_patterns("*.ckpt", "*.npz"))
        config = copy / "config.yaml"
        config.write_text(re.sub("seed_everything: 0", f"seed_everything: {index % 5}", config.read_text()))
    print(f"a report over 100 runs: {time_command('report', 'copies', '--out=report')[0]:.1f} s")

    atari = ["--config=atari", "--data.env=ALE/Pitfall-v5", "--data.num_envs=1", "--evaluation.episodes=0"]
    time_command("fit", *atari, "--steps=40", "--video.max_steps=0", "--run_dir=atari")
    for steps in (video_steps // 10, video_steps):
        seconds, peak = time_command("play", "--run_dir=atari", "--out=video.mp4", f"--max_steps={steps}")
        with av.open("video.mp4") as video:
            frames = video.streams.video[0].frames
        print(f"a video of {frames:,} Atari steps: {seconds:.1f} s, {frames / seconds:.0f} a second, {peak:.2f} GB")


if __name__ == "__main__":
    with scratch_folder() as folder, chdir(folder):
        main(*map(int, sys.argv[1:]))
