"""Run DINOv2-S as people do without ensmix, and print one JSON line.

It runs in the peer's environment, which docs/results.md sets up.
"""

import argparse
import io
import json
from pathlib import Path
from typing import Any

import timm
import torch

from benchmarks.measuring import median_seconds

_BATCH, _REPEATS = 8, 5


def encoding_rates(network: Any, size: int) -> dict[str, float]:
    """Returns the images a second in timm, in both precisions, and in ONNX Runtime."""
    import onnxruntime

    images, file = torch.randn(_BATCH, 3, size, size), io.BytesIO()
    torch.onnx.export(network, images, file, input_names=["images"], dynamo=False)
    session = onnxruntime.InferenceSession(file.getvalue())
    times = {"timm": median_seconds(lambda: network(images), _REPEATS)}
    times["onnx"] = median_seconds(lambda: session.run(None, {"images": images.numpy()}), _REPEATS)
    network.bfloat16()
    times["timm_bfloat16"] = median_seconds(lambda: network(images.bfloat16()), _REPEATS)
    rates = {name: round(_BATCH / seconds, 1) for name, seconds in times.items()}
    return rates | {"images_per_s": max(rates.values())}


def fitted(network: Any, size: int, folder: Path) -> dict[str, float]:
    """Encodes `train` and `test`, and fits a logistic regression. That is all."""
    from sklearn.linear_model import LogisticRegression
    from torchvision import datasets, transforms

    normalise = transforms.Normalize(
        timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    )
    prepare = transforms.Compose(
        [transforms.Resize((size, size)), transforms.ToTensor(), normalise]
    )

    def encoded(split: str) -> tuple[Any, list[int]]:
        photos = datasets.ImageFolder(folder / split, prepare)
        batches = torch.utils.data.DataLoader(photos, _BATCH)
        return torch.cat([network(images) for images, _ in batches]).numpy(), photos.targets

    regression = LogisticRegression(max_iter=1000).fit(*encoded("train"))
    return {"accuracy": regression.score(*encoded("test"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=168)
    parser.add_argument("--fit", type=Path, metavar="FOLDER", help="by default, only encode noise")
    arguments = parser.parse_args()
    size, pretrained = arguments.size, bool(arguments.fit)
    network = timm.create_model("vit_small_patch14_dinov2", pretrained, img_size=size).eval()
    with torch.no_grad():
        found = (
            fitted(network, size, arguments.fit) if arguments.fit else encoding_rates(network, size)
        )
    print(json.dumps(found))


if __name__ == "__main__":
    main()
