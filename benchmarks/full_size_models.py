"""Exports the networks of `benchmarks.full_size` with Brevitas, at 8 bits and with random weights.

    python benchmarks/full_size_models.py FOLDER [NAME...]

It needs torch, brevitas and onnxoptimizer, and not Leeboard.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from torch import nn

Quantise = qnn.QuantIdentity


def conv(reads, writes, size=1, stride=1, groups=1):
    settings = {"groups": groups, "bias": False, "weight_scaling_per_output_channel": True}
    product = qnn.QuantConv2d(reads, writes, size, stride, size // 2, **settings)
    return nn.Sequential(product, nn.BatchNorm2d(writes, momentum=None))


def linear(reads, writes):
    return nn.Sequential(qnn.QuantLinear(reads, writes, bias=True), Quantise())


def classifier(reads):
    return nn.AdaptiveAvgPool2d(1), Quantise(), nn.Flatten(), qnn.QuantLinear(reads, 1000, True)


class Sum(nn.Module):
    def __init__(self, branch, shortcut=None):
        super().__init__()
        self.branch, self.shortcut = branch, shortcut or nn.Identity()

    def forward(self, x):
        return self.branch(x) + self.shortcut(x)


def mobilenet_v2():
    def relu6(*shape):
        return nn.Sequential(conv(*shape), nn.ReLU6(), qnn.QuantReLU())

    layers, reads = [Quantise(), relu6(3, 32, 3, 2)], 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for writes, count, first_stride in stages:
        for stride in [first_stride] + [1] * (count - 1):
            wide = reads * (6 if writes > 16 else 1)
            expansion = [relu6(reads, wide)] if wide > reads else []
            depthwise = relu6(wide, wide, 3, stride, wide)
            block = nn.Sequential(*expansion, depthwise, conv(wide, writes), Quantise())
            layers += [Sum(block), Quantise()] if reads == writes else [block]
            reads = writes
    return nn.Sequential(*layers, relu6(reads, 1280), *classifier(1280))


def resnet18():
    layers, reads = [Quantise(), conv(3, 64, 7, 2), qnn.QuantReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for writes in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = writes // reads
        branch = (
            conv(reads, writes, 3, stride),
            qnn.QuantReLU(),
            conv(writes, writes, 3),
            Quantise(),
        )
        shortcut = nn.Sequential(conv(reads, writes, 1, 2), Quantise()) if stride > 1 else None
        layers += [Sum(nn.Sequential(*branch), shortcut), qnn.QuantReLU()]
        reads = writes
    return nn.Sequential(*layers, *classifier(512))


def silu(*shape):
    return nn.Sequential(conv(*shape), nn.SiLU(), Quantise())


class CrossStage(nn.Module):
    """YOLOv8's C2f: half of the channels go through bottlenecks, and every result is kept."""

    def __init__(self, reads, writes, count=1, adds=False):
        super().__init__()
        half = writes // 2
        self.first, self.last = silu(reads, writes), silu((2 + count) * half, writes)
        pairs = [nn.Sequential(silu(half, half, 3), silu(half, half, 3)) for _ in range(count)]
        self.steps = nn.ModuleList(nn.Sequential(Sum(p), Quantise()) if adds else p for p in pairs)

    def forward(self, x):
        parts = list(self.first(x).chunk(2, 1))
        for step in self.steps:
            parts.append(step(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """The backbone, neck and heads of YOLOv8n, for 80 classes. Boxes are not decoded."""

    def __init__(self):
        super().__init__()

        def stage(writes, count):
            return nn.Sequential(
                silu(writes // 2, writes, 3, 2), CrossStage(writes, writes, count, adds=True)
            )

        def head(reads, writes):
            last = qnn.QuantConv2d(writes, writes, 1)
            return nn.Sequential(silu(reads, writes, 3), silu(writes, writes, 3), last, Quantise())

        stem = nn.Sequential(Quantise(), silu(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.stages = nn.ModuleList([stem, stage(128, 2), stage(256, 1)])
        self.into_pools, self.from_pools = silu(256, 128), silu(512, 256)
        self.ups = nn.ModuleList([CrossStage(384, 128), CrossStage(192, 64)])
        self.strides = nn.ModuleList(silu(each, each, 3, 2) for each in (64, 128))
        self.downs = nn.ModuleList([CrossStage(192, 128), CrossStage(384, 256)])
        self.boxes = nn.ModuleList(head(each, 64) for each in (64, 128, 256))
        self.classes = nn.ModuleList(head(each, 80) for each in (64, 128, 256))

    def forward(self, x):
        scales = [x := stage(x) for stage in self.stages]
        pooled = [self.into_pools(x)]
        for _ in range(3):
            pooled.append(nn.functional.max_pool2d(pooled[-1], 5, 1, 2))
        scales[2] = self.from_pools(torch.cat(pooled, 1))
        for at, merge in zip((1, 0), self.ups):
            larger = nn.functional.interpolate(scales[at + 1], scale_factor=2)
            scales[at] = merge(torch.cat([larger, scales[at]], 1))
        for at, stride, merge in zip((1, 2), self.strides, self.downs):
            scales[at] = merge(torch.cat([stride(scales[at - 1]), scales[at]], 1))
        heads = zip(scales, self.boxes, self.classes)
        return tuple(torch.cat([boxes(x), classes(x)], 1) for x, boxes, classes in heads)


class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = qnn.QuantMultiheadAttention(128, 4, batch_first=True, packed_in_proj=False)

    def forward(self, x):
        return self.attention(x, x, x, need_weights=False)[0]


def encoder():
    layers = [Quantise()]
    for _ in range(2):
        hidden = qnn.QuantLinear(128, 512, bias=True), nn.GELU(), Quantise()
        for branch in ((SelfAttention(), Quantise()), (*hidden, linear(512, 128))):
            layers += [Sum(nn.Sequential(*branch)), nn.LayerNorm(128), Quantise()]
    return nn.Sequential(*layers, linear(128, 10))


MODELS = {
    "mobilenet_v2": (mobilenet_v2, (3, 224, 224)),
    "resnet18": (resnet18, (3, 224, 224)),
    "yolov8n": (Yolo, (3, 320, 320)),
    "encoder": (encoder, (64, 128)),
}


@torch.no_grad()
def export(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    make, shape = MODELS[name]
    model, x = make(), torch.randn(1, *shape)
    # In training, the batch norms and the quantisers learn their scales from what passes.
    model.train()(torch.randn(2, *shape))
    export_qonnx(model.eval(), x, str(folder / f"{name}.onnx"), opset_version=17, dynamo=False)
    np.save(folder / f"{name}.npy", x.numpy())


if __name__ == "__main__":
    for each in sys.argv[2:] or MODELS:
        export(each, Path(sys.argv[1]))
