"""Lenia and the VAE in PyTorch, on its GPU if it has one."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.trial import Trial, Work

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def lenia(work: Work) -> Trial:
    """One world at a time, with complex FFTs, which is how the HOLMES authors run it."""
    worlds, rings = (torch.tensor(work[name], device=DEVICE) for name in ("worlds", "rings"))
    offset = torch.fft.fftfreq(worlds.shape[1], 1 / worlds.shape[1], device=DEVICE)
    distance = torch.hypot(offset[:, None], offset[None, :])
    names = "radius", "ring_count", "time_scale", "growth_centre", "growth_width"

    @torch.inference_mode()
    def last_frame(row: int) -> Tensor:
        radius, count, time_scale, centre, width = (work[name][row].item() for name in names)
        place = count * distance / radius
        heights = rings[row][place.long().clamp(max=count - 1)]
        kernel = (distance < radius) * heights * (4 * place.frac() * (1 - place.frac())) ** 4
        spectrum, world = torch.fft.fft2(kernel / kernel.sum()), worlds[row]
        for _ in range(int(work["updates"])):
            potential = torch.fft.ifft2(torch.fft.fft2(world) * spectrum).real
            growth = 2 * torch.exp((potential - centre) ** 2 * (-0.5 / width**2)) - 1
            world = torch.add(world, growth, alpha=1 / time_scale).clamp_(0, 1)
        return world

    torch.set_flush_denormal(True)  # as XLA does
    return Trial(lambda: torch.stack(list(map(last_frame, range(len(worlds))))).cpu(), np.asarray)


def vae(work: Work, channels_last: bool = False, fused: bool = False) -> Trial:
    layout = torch.channels_last if channels_last else torch.contiguous_format

    def tensor(values: np.ndarray) -> Tensor:
        made = torch.tensor(values.copy(), device=DEVICE)
        return made.contiguous(memory_format=layout) if made.ndim == 4 else made

    def layer(name: str) -> tuple[Tensor, Tensor]:
        kernel = work[f"params/{name}/kernel"]
        if kernel.ndim == 2:
            kernel = kernel.T
        elif name.startswith("down"):
            kernel = kernel.transpose(3, 2, 0, 1)
        else:
            kernel = kernel[::-1, ::-1].transpose(2, 3, 0, 1)
        return tensor(kernel).requires_grad_(), tensor(work[f"params/{name}/bias"]).requires_grad_()

    layers = {name: layer(name) for name in {key.split("/")[1] for key in work if "/" in key}}
    weights = [weight for pair in layers.values() for weight in pair]
    adam = torch.optim.Adam(weights, 1e-3, weight_decay=1e-5, fused=fused or None)
    images, noise = tensor(work["images"].transpose(0, 3, 1, 2)), tensor(work["noise"])
    depth = sum(name.startswith("down") for name in layers)
    torch.backends.cudnn.benchmark = fused

    def loss() -> Tensor:
        x = images
        for level in range(depth):
            x = functional.conv2d(x, *layers[f"down_{level}"], 2, 1).relu_()
        smallest, x = x.shape, x.flatten(1)
        for name in ("encoder_0", "encoder_1"):
            x = functional.linear(x, *layers[name]).relu_()
        mean, log_variance = functional.linear(x, *layers["code"]).chunk(2, dim=1)
        x = mean + (log_variance / 2).exp() * noise
        for name in ("decoder_0", "decoder_1", "decoder_2"):
            x = functional.linear(x, *layers[name]).relu_()
        x = x.reshape(smallest).contiguous(memory_format=layout)
        for level in range(depth - 1):
            x = functional.conv_transpose2d(x, *layers[f"up_{level}"], 2, 1).relu_()
        logits = functional.conv_transpose2d(x, *layers["logits"], 2, 1)
        error = functional.binary_cross_entropy_with_logits(logits, images, reduction="sum")
        divergence = 0.5 * (mean**2 + log_variance.exp() - log_variance - 1).sum()
        return (error + divergence) / len(images)

    def step() -> float:
        adam.zero_grad()
        value = loss()
        value.backward()
        adam.step()
        return value.item()

    return Trial(step, lambda first: np.array([[first, loss().item()]]))
