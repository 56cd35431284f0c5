import pytest
import torch
from torch.nn import functional

from explore57.datamodules.spec import Part
from explore57.modules.networks.encoders import Encoder, EncoderInputs
from explore57.modules.networks.gru import Recurrence
from explore57.modules.networks.part_encoders import PixelEncoder
from explore57.modules.networks.patches import Patches
from explore57.modules.networks.sizes import NetworkSizes


def test_the_recurrence_matches_torchs_cell_forwards_and_backwards():
    size, first = 5, torch.rand(3, 9) < 0.25
    ours, cell = Recurrence(size).double(), torch.nn.GRUCell(3 * size, size, bias=False).double()
    cell.weight_ih.data, cell.weight_hh = torch.eye(3 * size).double(), ours.weight
    projected = torch.randn(3, 9, 3 * size, dtype=torch.float64, requires_grad=True)
    start = torch.randn(3, size, dtype=torch.float64, requires_grad=True)

    states = [start]
    for time in range(9):
        states.append(cell(projected[:, time], states[-1] * ~first[:, time, None]))
    expected, result = torch.stack(states[1:], dim=1), ours(projected, start, first)

    torch.testing.assert_close(result, expected)
    upstream, inputs = torch.randn_like(result), (projected, start, ours.weight)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, upstream) for each in (result, expected)))
    with torch.no_grad():
        torch.testing.assert_close(ours(projected, start, first), expected)


@pytest.mark.parametrize("shape", [(84, 84, 1), (38, 45, 3)])
def test_patches_give_the_usual_convolution_of_stride_four(shape):
    encoder = PixelEncoder(Part("pixels", shape, "uint8", (255.0,)), (3, 4, 5))
    frames = torch.randint(256, (130, *shape), dtype=torch.uint8)
    patchwise = encoder.layers[0]
    kernel = patchwise.weight.view(3, 4, 4, shape[2], 2, 2).permute(0, 3, 4, 1, 5, 2).reshape(3, shape[2], 8, 8)
    features = encoder.layers[1:](functional.conv2d(frames.permute(0, 3, 1, 2) / 255, kernel, patchwise.bias, 4))
    torch.testing.assert_close(encoder(frames), features.permute(0, 2, 3, 1).flatten(1))
    assert features[0].numel() == encoder.size


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize(("shape", "padding"), [((84, 84, 1), (0, 0)), ((38, 45, 3), (0, 3, 0, 10))])
def test_the_patch_encoder_is_two_convolutions_without_overlap(shape, padding, dtype):
    encoder = Patches(Part("pixels", shape, "uint8", (255.0,)), (3, 4, 5))
    frames = torch.randint(256, (5, *shape), dtype=dtype)
    first = encoder.patch.weight.view(3, 6, 6, -1).permute(0, 3, 1, 2)
    second = encoder.cell.weight.view(4, 2, 2, 3).permute(0, 3, 1, 2)
    patches = functional.conv2d(functional.pad(frames.permute(0, 3, 1, 2) / 255, padding), first, stride=6).relu()
    cells = functional.conv2d(patches, second, encoder.cell.bias, stride=2).relu().permute(0, 2, 3, 1)
    torch.testing.assert_close(encoder(frames).view(-1, *encoder.map_shape), cells)


def test_nearby_places_start_with_unlike_embeddings():
    """Without Fourier features, the encoder at first sees only a position's direction from the origin."""
    part, places = Part("vector", (1,), "float32", (10.0,)), torch.tensor([[[4.0], [5.0]]]).view(torch.uint8)
    plain, waved = (Encoder(EncoderInputs([part], NetworkSizes(fourier_features=n)))(places)[0] for n in (0, 64))
    assert torch.cosine_similarity(*waved, dim=0) < 0.99 < torch.cosine_similarity(*plain, dim=0)
