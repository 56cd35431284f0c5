"""How much of its training each run of the noisy-TV task spent watching the noise.

python benchmarks/learning.py 'NoisyTv/*' && python benchmarks/noisy_tv.py
"""

import numpy as np
from learning import FOLDER
from tasks import MOVES

WATCH = len(MOVES)

for replay in sorted(FOLDER.glob("NoisyTv/*/*/replay")):
    actions = np.concatenate([np.load(path)["steps"]["action"] for path in sorted(replay.glob("*.npz"))])
    print(f"{replay.parent.relative_to(FOLDER)}: {np.mean(actions == WATCH):.0%}; a random walk gives 20%")
