"""Training loops in PyTorch, and writing their networks out in integers."""

import time

import numpy as np
import torch

from segpipe_plugins.codecs import priors
from segpipe_plugins.codecs.entropy import mixer, network

ACTIVATION = 256  # The integer that stands for 1.


def optimise(parameters, loss_of_batch, steps, rate, decay=0.02):
    """AdamW, warming up and then cooling linearly."""
    parameters = list(parameters)
    start = time.perf_counter()
    recent = []
    optimiser = torch.optim.AdamW(parameters, rate, (0.9, 0.98), weight_decay=decay, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min(1, (step + 1) / 200, 1.5 * (1 - step / steps))
        loss = loss_of_batch()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        recent.append(loss.item())
        if len(recent) >= steps / 5:
            print(f"{time.perf_counter() - start:4.0f} s: loss {np.mean(recent):.4f}", flush=True)
            recent.clear()


def dense_layers(*widths):
    return torch.nn.ModuleList(map(torch.nn.Linear, widths, widths[1:], strict=False))


def save(name, layers, heads=None):
    """`layers` are (weights, biases) in floats; `heads` are a mixer's, in bits."""
    arrays = {}
    for number, (weights, biases) in enumerate(layers):
        padding = -len(biases) % network.LANES
        weights = np.pad(weights.detach().numpy(), [(0, padding), (0, 0)]) * 2**network.WEIGHT_BITS
        assert abs(weights).max() < 32767, "a weight does not fit 16 bits"
        # Half of the last place makes the layer's shift round to the nearest.
        biases = np.pad(biases.detach().numpy(), (0, padding)) * ACTIVATION + 0.5
        arrays[f"weights{number}"] = np.rint(weights).astype(np.int16)
        arrays[f"biases{number}"] = np.rint(biases * 2**network.WEIGHT_BITS).astype(np.int32)
    if heads is not None:
        arrays["heads"] = np.rint(heads.detach().numpy() * 2**mixer.WEIGHT_BITS).astype(np.int32)
    np.savez_compressed(priors.FOLDER / f"{name}.npz", **arrays)
    priors.load.cache_clear()


def batches(rows, size):
    """A function that gives a run of rows each time. It shuffles them first, in place."""
    rng = np.random.default_rng(0)
    rng.shuffle(rows.view([("row", rows.dtype, rows.shape[1])])[:, 0])
    return lambda: torch.from_numpy(rows[(start := rng.integers(len(rows) - size)) : start + size])


def train_context_model(name, heads, log, steps):
    """From rows of features, a head and a bit. The last hidden unit is the mixer's 1."""
    first, second, last = layers = dense_layers(64, 64, network.LANES - 1, heads)
    batch = batches(log, 2048) if steps else None

    def loss():
        rows = batch()
        hidden = second(first(rows[:, :-2] / ACTIVATION).relu_()).relu_()
        logits = last(hidden).gather(1, rows[:, -2:-1].long())[:, 0]
        bits = rows[:, -1].float()
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, bits) / np.log(2)

    optimise(layers.parameters(), loss, steps, 5e-3)
    pad = torch.nn.functional.pad
    constant = pad(second.weight, (0, 0, 0, 1)), pad(second.bias, (0, 1), value=1)
    weights = torch.column_stack([last.weight, last.bias]) / np.log(2)
    save(name, [(first.weight, first.bias), constant], weights)


def train_values(name, log, steps, fine):
    """From rows of features, an error, its scale, and whether the value is at each limit."""
    layers = dense_layers(64, 64, network.LANES, 5)
    layers[-1].bias.data[2:4] = torch.tensor([-1.5, -0.5])
    batch = batches(log, 2048) if steps else None

    def loss():
        rows = batch().float()
        error, scale, least, most = rows[:, -4:, None].unbind(1)
        outputs = layers[2](layers[1](layers[0](rows[:, :-4] / ACTIVATION).relu_()).relu_())
        sharpness = np.log(2) / scale * torch.exp2(-outputs[:, 2:4].clamp(-7, 7))
        offset = error - outputs[:, :2] * scale
        upper = torch.maximum(torch.sigmoid((offset + fine / 2) * sharpness), most)
        masses = upper - torch.sigmoid((offset - fine / 2) * sharpness) * (1 - least)
        share = torch.sigmoid(outputs[:, 4] * np.log(2))
        return -torch.log2(torch.lerp(masses[:, 1], masses[:, 0], share) + 3e-7).mean()

    optimise(layers.parameters(), loss, steps, 4e-3)
    save(name, [(layer.weight, layer.bias) for layer in layers])


def train_filter(name, images, depth, steps, side=48, count=12):
    """From (inputs, targets, weight) for each image. Inputs have a margin of `depth` squares."""
    widths = [network.LANES] * depth + [images[0][1].shape[2] if images else 12]
    layers = torch.nn.ModuleList(
        map(torch.nn.Conv2d, widths, widths[1:], [3] * depth, strict=False)
    )
    layers = layers.to(memory_format=torch.channels_last)
    rng = np.random.default_rng(0)
    layers[-1].weight.data *= 0
    layers[-1].bias.data *= 0

    def crop():
        inputs, targets, weight = images[rng.integers(len(images))]
        y, x = (rng.integers(length - side + 1) for length in targets.shape[:2])
        wide = side + 2 * depth
        return inputs[y : y + wide, x : x + wide], targets[y : y + side, x : x + side], weight

    def loss():
        crops = zip(*(crop() for _ in range(count)), strict=True)
        values, targets, weights = (torch.from_numpy(np.stack(part)) for part in crops)
        values = values.permute(0, 3, 1, 2).bfloat16() / ACTIVATION
        with torch.autocast("cpu", torch.bfloat16):
            for layer in layers:
                values = torch.nn.functional.conv2d(values, kernel(layer), layer.bias)
                values = values if layer is layers[-1] else values.relu_()
        targets = targets / ACTIVATION
        gains = (values.permute(0, 2, 3, 1) - targets) ** 2 - targets**2
        return (gains.mean(dim=(1, 2, 3)) * weights).mean()

    skip = torch.nn.init.dirac_(torch.empty(network.LANES, network.LANES, 3, 3))

    def kernel(layer):
        """The middle layers start from passing their inputs on, which trains far faster."""
        return layer.weight if layer in (layers[0], layers[-1]) else layer.weight + skip

    optimise(layers.parameters(), loss, steps, 2e-3)
    save(name, [(kernel(layer).permute(0, 2, 3, 1).flatten(1), layer.bias) for layer in layers])
