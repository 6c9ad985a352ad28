"""Train a small vision transformer on 8x8 handwritten digits with Brevitas, and export it as QONNX.

    python examples/transformer/train.py

This writes `model.onnx`. It needs torch, brevitas, onnxoptimizer and scikit-learn. The images and
their split are those of `examples/digits`, whose `samples.npz` holds the ones that are left out.

A convolution with SiLU turns an image into 16 tokens. One encoder block follows, with two heads,
LayerNorm and GELU. Weights have 4 bits, and activations 8.
"""

from pathlib import Path

import torch
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

WIDTH, HEADS, TOKENS = 24, 2, 16
EPOCHS, BATCH, LEARNING_RATE = 40, 64, 0.01


def linear(reads, writes):
    return qnn.QuantLinear(reads, writes, bias=True, weight_bit_width=4)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Sequential(linear(WIDTH, WIDTH), qnn.QuantIdentity()) for _ in range(3)
        )
        self.shares = qnn.QuantReLU()
        self.mix = nn.Sequential(qnn.QuantIdentity(), linear(WIDTH, WIDTH), qnn.QuantIdentity())

    def forward(self, x):
        queries, keys, values = (
            project(x).reshape(-1, TOKENS, HEADS, WIDTH // HEADS).transpose(1, 2)
            for project in self.projections
        )
        scores = queries @ keys.transpose(2, 3) * (WIDTH // HEADS) ** -0.5
        mixed = self.shares(scores.softmax(-1)) @ values
        return self.mix(mixed.transpose(1, 2).reshape(-1, TOKENS, WIDTH))


class Residual(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.branch = nn.Sequential(nn.LayerNorm(WIDTH), qnn.QuantIdentity(), *layers)
        self.quantise = qnn.QuantIdentity()

    def forward(self, x):
        return self.quantise(x + self.branch(x))


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            qnn.QuantIdentity(),
            qnn.QuantConv2d(1, WIDTH, 4, stride=2, padding=1, bias=False, weight_bit_width=4),
            nn.BatchNorm2d(WIDTH),
            nn.SiLU(),
            qnn.QuantIdentity(),
        )
        hidden = linear(WIDTH, 2 * WIDTH), nn.GELU(), qnn.QuantIdentity()
        self.encoder = nn.Sequential(
            Residual(Attention()), Residual(*hidden, linear(2 * WIDTH, WIDTH), qnn.QuantIdentity())
        )
        self.head = nn.Sequential(nn.Flatten(), linear(TOKENS * WIDTH, 10))

    def forward(self, pixels):
        return self.head(self.encoder(self.stem(pixels / 16).flatten(2).transpose(1, 2)))


class Labeller(nn.Sequential):
    def forward(self, pixels):
        return super().forward(pixels).argmax(1, keepdim=True)


def train(model, images, labels):
    batches = [b for _ in range(EPOCHS) for b in torch.randperm(len(images)).split(BATCH)]
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, len(batches))
    for batch in batches:
        loss = nn.functional.cross_entropy(model(images[batch]), labels[batch], label_smoothing=0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()


def main():
    torch.manual_seed(0)
    pixels, labels = load_digits(return_X_y=True)
    images = pixels.reshape(-1, 1, 8, 8).astype("float32")
    parts = train_test_split(images, labels, test_size=0.2, stratify=labels, random_state=0)
    seen, held_out, seen_labels, held_out_labels = map(torch.from_numpy, parts)
    model = Labeller(Classifier())
    train(model[0], seen, seen_labels)
    right = model.eval()(held_out).ravel() == held_out_labels
    print(f"{right.sum()} of {len(right)} held-out digits are right")
    path = str(Path(__file__).with_name("model.onnx"))
    names = {"input_names": ["image"], "output_names": ["label"]}
    export_qonnx(model, held_out[:1], path, opset_version=17, dynamo=False, **names)


if __name__ == "__main__":
    main()
