"""Sealed simulations on a GPU, against the same ones on all of the machine's cores.

A round's time is the median after the first. Verdicts are compared update by update.
"""

from pathlib import Path

import torch
from measuring import Row, fedauth
from torch import nn

from fedauth.app.results import Results

IMAGES = "--task classification --data mnist --rounds 10"
RUNS = {
    "Motion, 12 devices": "--rounds 20",
    "Motion, 300 devices": "--devices 300 --rounds 4 --set evaluation.devices=8",
    "MLP, 20 devices": IMAGES,
    "CNN of six layers, 20 devices": f"{IMAGES} --set model.kind={__file__}:deep",
}


def run(folder: Path) -> list[Row]:
    print(torch.cuda.get_device_name())
    return [_compare(name, options, folder / name) for name, options in RUNS.items()]


def _compare(name: str, options: str, folder: Path) -> Row:
    def on(device: str) -> Results:
        settings = "--seed", 201, "--set", "evaluation.every=0", "--set", f"device={device}"
        fedauth("simulate", *options.split(), *settings, "--out", folder / device)
        return Results.read(folder / device)

    cpu, gpu = on("cpu"), on("cuda")
    seconds, key = (
        [r.rounds["seconds"][1:].median() for r in (cpu, gpu)],
        cpu.presentation.headline.key,
    )
    return {
        "": name,
        "CPU, s a round": seconds[0],
        "GPU": seconds[1],
        "ratio": seconds[0] / seconds[1],
        "headline metric on the CPU, %": 100 * cpu.summary[key],
        "on the GPU": 100 * gpu.summary[key],
        "same verdicts, %": 100 * (cpu.updates["valid"] == gpu.updates["valid"]).mean(),
    }


def deep(shape: tuple[int, ...], classes: int) -> nn.Module:
    """About 290,000 parameters."""
    layers, before = [nn.Flatten(), nn.Unflatten(1, (1, *shape))], 1
    for width in 32, 64, 128:
        for _ in range(2):
            layers += [nn.Conv2d(before, width, 3, padding=1), nn.GroupNorm(8, width), nn.ReLU()]
            before = width
        layers.append(nn.MaxPool2d(2))
    features = before * (shape[0] // 8) * (shape[1] // 8)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, classes))
