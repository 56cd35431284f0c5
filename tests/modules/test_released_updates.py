"""Each preset's loss, priorities and gradients, against those that version 0.3.0 gave on the same weights and batch.

Its advantage learning was wrong under the identity mix. So `preset` was recorded with that one line mended, and the
other two variants with the code as released.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from explore57.app.fit import FitCLI
from explore57.datamodules.steps import Batch, Steps

from fixed_batches import BURN_IN, MOMENTS, PRESETS, digest, fix_weights, fixed_fields, flags
from support import set_statistics

RELEASED = json.loads(Path(__file__).with_name("released_updates.json").read_text())
VARIANTS = {"preset": {}, "no advantage learning": {"advantage_learning": 0}, "transformed mix": {"mix": "transformed"}}


@pytest.mark.parametrize("presets", PRESETS)
def test_an_update_is_as_released(presets):
    agent = FitCLI(flags(presets)).model
    fix_weights(agent)
    set_statistics(agent.reward, *MOMENTS)
    fields, backup = fixed_fields(agent.spec, agent.state_size), agent.targets.backup
    batch = Batch(Steps(*map(fields.get, Steps._fields)), *map(fields.get, Batch._fields[1:]))
    for variant, change in VARIANTS.items():
        agent.targets.backup = replace(backup, **change)
        agent.zero_grad()
        torch.manual_seed(0)
        update = agent(batch, BURN_IN)
        expected = pytest.approx(RELEASED[presets][variant], rel=2e-4, abs=2e-5)
        assert digest(agent, update.loss, update.td_errors) == expected, variant
