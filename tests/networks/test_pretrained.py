import json
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view

import ensmix
from ensmix import InputError
from ensmix.data.images.listing import Layout
from ensmix.ensembles.single import Single
from ensmix.io import model_files
from ensmix.networks import pretrained
from ensmix.networks.resnet import ResNet
from ensmix.photos.plan import Options, plan_fit
from tests.dinov2_files import write_dinov2
from tests.photo_files import touch, write_photos


def torch_weights():
    """A ResNet of two basic blocks, named and laid out as torchvision's."""
    random, tensors = np.random.default_rng(0), {"fc.weight": np.zeros((7, 8))}
    for conv, norm, shape in [
        ("conv1", "bn1", (4, 3, 7, 7)),
        ("layer1.0.conv1", "layer1.0.bn1", (4, 4, 3, 3)),
        ("layer1.0.conv2", "layer1.0.bn2", (4, 4, 3, 3)),
        ("layer2.0.conv1", "layer2.0.bn1", (8, 4, 3, 3)),
        ("layer2.0.conv2", "layer2.0.bn2", (8, 8, 3, 3)),
        ("layer2.0.downsample.0", "layer2.0.downsample.1", (8, 4, 1, 1)),
    ]:
        tensors[f"{conv}.weight"] = random.normal(0, 0.2, shape)
        for field in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{field}"] = random.uniform(0.2, 1, shape[0])
    return {name: array.astype(np.float32) for name, array in tensors.items()}


def by_hand(w, x):
    """Its features, from PyTorch's definitions. x is `[channels, H, W]`."""

    def windows(x, size, stride):
        padded = np.pad(x, ((0, 0), (size // 2,) * 2, (size // 2,) * 2))
        return sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]

    def layer(x, conv, norm, stride=1):
        kernel = w[f"{conv}.weight"]
        y = np.einsum("chwij,dcij->hwd", windows(x, kernel.shape[-1], stride), kernel)
        y = (y - w[f"{norm}.running_mean"]) / np.sqrt(w[f"{norm}.running_var"] + 1e-5)
        return (y * w[f"{norm}.weight"] + w[f"{norm}.bias"]).transpose(2, 0, 1)

    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2).max(axis=(3, 4))
    for block, stride in (("layer1.0", 1), ("layer2.0", 2)):
        y = layer(x, f"{block}.conv1", f"{block}.bn1", stride).clip(0)
        if stride == 2:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (x + layer(y, f"{block}.conv2", f"{block}.bn2")).clip(0)
    return x.mean(axis=(1, 2))


@pytest.fixture
def file():
    safetensors.numpy.save_file(torch_weights(), "small.safetensors")
    return "small.safetensors"


def test_the_network_computes_what_pytorchs_would(file):
    section, variables = pretrained.network_section(file), pretrained.variables(file)
    assert section.pop("name") == "resnet"
    variables["params"]["head"] = {"kernel": np.eye(8, dtype="f4"), "bias": np.zeros(8, "f4")}
    image = np.random.default_rng(1).normal(size=(16, 22, 3)).astype(np.float32)
    ours = jax.jit(lambda x: Single(ResNet(**section), 8).apply(variables, x, train=False))
    expected = by_hand(torch_weights(), image.transpose(2, 0, 1))
    np.testing.assert_allclose(ours(image[None, None])[0, 0], expected, atol=1e-4)


@pytest.mark.slow
def test_fit_starts_a_batch_ensemble_from_it_and_gates_by_group(file):
    write_photos("photos", "ab", 30)
    rows = [f"photos/{c}/{n}.png,{c},camera {n % 2}" for c in "ab" for n in range(30)]
    Path("list.csv").write_text("\n".join(["file,label,group", *rows]))
    changes = {"train.epochs": 1, "optimizer.learning_rate": 1e-4, "shift.source": "none"}
    run = ensmix.fit(
        "list.csv", weights=file, size=16, flip=False, overrides=changes | {"runtime.devices": 1}
    )
    layers, original = run.model.variables["params"]["network"], torch_weights()

    def moved(ours, theirs):
        return np.abs(ours["kernel"] - original[theirs].transpose(2, 3, 1, 0)).max()

    assert moved(layers["stem"], "conv1.weight") < 1e-5  # The first group is frozen.
    assert 1e-5 < moved(layers["block_1_0"]["conv_0"], "layer2.0.conv1.weight") < 1e-3
    assert (layers["stem"]["r"].shape, run.config.augment.resized_crop.flip) == ((2, 4), False)
    assert np.shape(run.history[0]["augment"]["camixup/group_gate"]) == (2, 2)
    page = (run.workdir / "report.html").read_text()
    assert "camera 1" in page.partition("For specialists")[0]
    assert "too early to say" in page


def test_other_files_are_refused(file):
    safetensors.numpy.save_file({"cls_token": np.zeros(3)}, "vit.safetensors")
    Path("cut.safetensors").write_bytes(Path(file).read_bytes()[:-9])
    for name, message in {
        "vit": "has cls_token",
        "cut": "Cannot read",
        "no": "Cannot read",
    }.items():
        with pytest.raises(InputError, match=message):
            pretrained.network_section(f"{name}.safetensors")


def test_without_the_hub_the_error_names_the_other_ways(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"Cannot get nobody/nothing .* from scratch"):
        pretrained.variables("hf:nobody/nothing")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architecture": "resnet50_gn"}, "it is a resnet50_gn"),
        ({"architecture": "resnetblur50"}, "it is a resnetblur50"),
        ({"model_args": {"act_layer": "silu"}}, "changes the architecture"),
        ({"global_pool": "max"}, "pool"),
    ],
)
def test_a_resnet_whose_config_says_otherwise_is_refused(config, message):
    safetensors.numpy.save_file(torch_weights(), "model.safetensors")
    Path("config.json").write_text(json.dumps(plain := {"architecture": "resnet18"}))
    assert pretrained.network_section("model.safetensors")["blocks"] == (1, 1)
    Path("config.json").write_text(json.dumps(plain | config))
    with pytest.raises(InputError, match=message):
        pretrained.variables("model.safetensors")


@pytest.mark.parametrize("prefix", ["module.", "model.backbone."])
def test_a_wrappers_prefix_and_its_classifier_are_left_out(file, prefix):
    wrapped = {prefix + name: array for name, array in torch_weights().items()}
    safetensors.numpy.save_file(wrapped | {"top.weight": np.ones((3, 8))}, "wrapped.safetensors")
    np.testing.assert_equal(pretrained.variables("wrapped.safetensors"), pretrained.variables(file))
    for beside, message in ((torch_weights(), "several networks"), ({"std": np.ones(3)}, "pixels")):
        safetensors.numpy.save_file(wrapped | beside, "wrapped.safetensors")
        with pytest.raises(InputError, match=message):
            pretrained.variables("wrapped.safetensors")


@pytest.mark.parametrize("given", ["net/weights.pth", "net"])
def test_a_pickle_is_never_opened(given):
    touch("net/weights.pth")
    with pytest.raises(InputError, match=r"save its state dict as \.safetensors"):
        model_files.source_of(given)


@pytest.mark.parametrize(
    ("name", "stated", "expected"),
    [
        (
            "config.json",
            {"architecture": "resnet18", "pretrained_cfg": {"mean": 0.5, "std": 0.2}},
            (0.5, 0.2),
        ),
        (
            "preprocessor_config.json",
            {"image_mean": [0.53] * 3, "image_std": [0.26] * 3},
            (0.53, 0.26),
        ),
        ("preprocessor_config.json", {"do_normalize": False}, (0, 1)),
    ],
)
def test_fit_normalises_as_the_weights_say(name, stated, expected):
    source = write_dinov2("net")
    if name == "config.json":
        safetensors.numpy.save_file(torch_weights(), source)
    Path("net", name).write_text(json.dumps(stated))
    options = Options.of(write_photos("photos"), Layout(), "net", {}, size=8)
    preprocess = plan_fit("photos", options, is_dry_run=True)[1].info.preprocess
    assert (preprocess.mean, preprocess.std) == tuple((value,) * 3 for value in expected)
