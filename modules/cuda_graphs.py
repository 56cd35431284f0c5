"""CUDA graphs for the two hot paths, each of which is otherwise thousands of small launches."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.func import functional_call

from ..datamodules.steps import Batch

WARMUP_CALLS = 3


def graph_forward_and_backward(module: nn.Module, example: Batch, *constants: Any) -> Callable[[Batch], Any]:
    """`module(batch, *constants)` as two graphs under autograd. A call overwrites `example` and the last outputs."""
    weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}

    def forward(batch: Batch, *values: Tensor) -> Any:
        return functional_call(module, dict(zip(weights, values, strict=True)), (batch, *constants))

    # Aliases share the weights' memory but not DDP's hooks, which cannot be captured.
    aliases = [weight.detach().requires_grad_() for weight in weights.values()]
    warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")  # of the aliases, which never accumulate
    dtype, enabled = torch.get_autocast_dtype("cuda"), torch.is_autocast_enabled("cuda")
    with torch.autocast("cuda", dtype, enabled, cache_enabled=False):
        arguments: Any = (example, *aliases)
        graphed = torch.cuda.make_graphed_callables(forward, arguments, WARMUP_CALLS, allow_unused_input=True)
    return lambda batch: cast(Callable[..., Any], graphed)(batch, *weights.values())


@cache
def acting_stream(device: torch.device, index: int) -> torch.cuda.Stream:
    """torch deals streams from a pool of 32, and destroying a graph frees its stream's workspace. So we keep ours."""
    return torch.cuda.Stream(device, priority=-1)


class GraphedStep:
    """A function from host tensors to host tensors, as one graph on a stream that jumps the learner's queue."""

    def __init__(
        self, step: Callable[..., Sequence[Tensor]], example: Sequence[Tensor], device: torch.device, stream: int
    ) -> None:
        self._inputs = [tensor.pin_memory() for tensor in example]
        self._stream = acting_stream(device, stream)
        self._done = torch.cuda.Event(blocking=True)  # sleep, and leave the core to the emulator
        self._graph = torch.cuda.CUDAGraph()

        def run() -> Sequence[Tensor]:
            return step(*(tensor.to(device, non_blocking=True) for tensor in self._inputs))

        self.wait_for_learner()
        with torch.cuda.stream(self._stream):
            for _ in range(WARMUP_CALLS):
                self._outputs = [output.cpu().pin_memory() for output in run()]
        with torch.cuda.graph(self._graph, stream=self._stream):
            for on_host, output in zip(self._outputs, run(), strict=True):
                on_host.copy_(output, non_blocking=True)

    def wait_for_learner(self) -> None:
        """Let the next call see all that the caller's stream has queued so far."""
        self._stream.wait_stream(torch.cuda.current_stream(self._stream.device))

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        for pinned, tensor in zip(self._inputs, inputs, strict=True):
            pinned.numpy()[:] = tensor.numpy()
        with torch.cuda.stream(self._stream):
            self._graph.replay()
            self._done.record()
        self._done.synchronize()
        return [output.clone() for output in self._outputs]
