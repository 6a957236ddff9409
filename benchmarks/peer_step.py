"""Time torch-uncertainty's BatchEnsemble Wide ResNet as `benchmarks.step` times ours.

It runs in an environment of its own, which docs/results.md sets up.
"""

import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import sys
from pathlib import Path
from typing import Any

import torch

from benchmarks import measuring

_PEER = "torch_uncertainty"


def network_class() -> Any:
    """Skips the peer's `__init__` files, which would need torchvision and Lightning."""
    found = importlib.util.find_spec(_PEER)
    if found is None or found.origin is None:
        raise SystemExit("torch-uncertainty is not installed here; see docs/results.md.")
    root = Path(found.origin).parent
    for init in root.rglob("__init__.py"):
        name = ".".join((_PEER, *init.parent.relative_to(root).parts))
        spec = importlib.machinery.ModuleSpec(name, None)
        spec.submodule_search_locations = [str(init.parent)]
        sys.modules[name] = importlib.util.module_from_spec(spec)
    layers = importlib.import_module(f"{_PEER}.layers.batch_ensemble")
    for name in ("BatchConv2d", "BatchLinear"):
        setattr(sys.modules[f"{_PEER}.layers"], name, getattr(layers, name))
    networks = importlib.import_module(f"{_PEER}.models.classification.wideresnet.batched")
    return networks._BatchWideResNet


def main() -> None:
    parser = measuring.step_parser(__doc__)
    parser.add_argument("--compile", metavar="MODE", help="of torch.compile, such as default")
    arguments = parser.parse_args()
    on_gpu = torch.cuda.is_available()
    torch.backends.cudnn.benchmark = True
    device = "cuda" if on_gpu else "cpu"
    fastest_layout = {"device": device, "memory_format": torch.channels_last}
    network = network_class()(
        depth=arguments.depth,
        widen_factor=arguments.width,
        in_channels=3,
        num_classes=10,
        num_estimators=arguments.members,
        conv_bias=False,
        dropout_rate=0.0,
        style="cifar",
        repeat_strategy="legacy",  # The network tiles its batch, as our "tiled" sampler does.
    ).to(**fastest_layout)
    settings = {"lr": 0.01, "momentum": 0.9, "weight_decay": 2e-4, "nesterov": True}
    sgd = torch.optim.SGD(network.parameters(), **settings, fused=on_gpu)
    forward = torch.compile(network, mode=arguments.compile) if arguments.compile else network
    inputs = torch.randn(arguments.images, 3, 32, 32).to(**fastest_layout)
    targets = torch.randint(10, (arguments.images,), device=device).repeat(arguments.members)

    def logits(training: bool) -> Any:
        if network.training != training:
            network.train(training)
        with torch.autocast(device, torch.bfloat16, enabled=arguments.dtype == "bfloat16"):
            return forward(inputs).float()

    def train() -> None:
        sgd.zero_grad()
        loss = torch.nn.functional.cross_entropy(logits(True), targets)
        loss.backward()
        sgd.step()
        loss.item()

    def predict() -> None:
        with torch.inference_mode():
            logits(False).cpu()

    measuring.print_step_line(
        arguments,
        train,
        predict,
        torch.cuda.max_memory_allocated if on_gpu else measuring.peak_host_bytes,
        device="gpu" if on_gpu else "cpu",
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        library=f"torch-uncertainty {importlib.metadata.version(_PEER)}",
    )


if __name__ == "__main__":
    main()
