"""The files of a pretrained model: `hf:NAME` on the hub, or a `.safetensors` file on a disk."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ensmix.core.dataset import IMAGENET, Preprocess
from ensmix.core.errors import InputError, some_of
from ensmix.io.attempts import DownloadError, attempt_at
from ensmix.io.paths import PathLike

HUB = "hf:"
_WEIGHTS, _CONFIG = "model.safetensors", "config.json"
_PICKLES = (".pth", ".pt", ".bin", ".ckpt", ".pkl", ".tar")
_HEADS = ("fc.", "classifier.", "head.")
_SCALE = re.compile(r"(?<!running_)(mean|std)$")
_KNOWN_TO_USE_IMAGENETS = f"{HUB}facebook/dinov2-"
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


class AbsentError(DownloadError):
    """A model on the hub has no such file."""


def is_pretrained(source: str) -> bool:
    return source.startswith(HUB) or source.endswith(".safetensors")


def source_of(given: PathLike) -> str:
    """Returns the source for a name on the hub, a model's folder or its file."""
    text, path = os.fspath(given), Path(given).expanduser().absolute()
    if text.endswith(".safetensors"):
        return str(path)
    pickled = [
        f for f in (path, *path.glob("*")) if f.suffix.lower() in _PICKLES and not f.is_dir()
    ]
    if pickled and not (path / _WEIGHTS).exists():
        raise InputError(
            f"{pickled[0]} is a PyTorch pickle, which could run any code, so ensmix never opens "
            "one. Where PyTorch is installed, save its state dict as .safetensors: "
            f"safetensors.torch.save_file(torch.load({pickled[0].name!r}, weights_only=True), "
            f"{_WEIGHTS!r})."
        )
    if path.is_file():
        raise InputError(f"{path} is not a .safetensors file. Give one, or a model's folder.")
    if path.is_dir() or not isinstance(given, str) or text.startswith(("/", ".", "~")):
        return str(path / _WEIGHTS)
    return HUB + text.removeprefix(HUB)


def read_config(source: str, name: str = _CONFIG) -> dict[str, Any] | None:
    """Reads a JSON file beside the weights, if there is one. A lone file of weights has none."""
    if source.startswith(HUB):
        try:
            path = _fetch_from_hub(source, name)
        except AbsentError:
            if name == _CONFIG:
                raise
            return None
    elif Path(source).name != _WEIGHTS or not (path := _local_path(source, name)).exists():
        return None
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Get the model again.") from error


def normalisation(source: str) -> Preprocess:
    """Returns the normalisation that comes with the weights, or else ImageNet's."""
    if source.startswith(_KNOWN_TO_USE_IMAGENETS):  # So that a machine offline needs no more files.
        return IMAGENET
    config = read_config(source) or {}
    if "architecture" in config:  # The library timm keeps it in the config.
        stated = config.get("pretrained_cfg") or config
    else:
        stated = read_config(source, "preprocessor_config.json") or {}
    mean, std = (stated.get(f"image_{k}", stated.get(k, v)) for k, v in vars(IMAGENET).items())
    mean, std = (mean, std) if stated.get("do_normalize", True) else (0, 1)
    white = 255 * (stated.get("rescale_factor", 1 / 255) if stated.get("do_rescale", True) else 1)
    try:
        both = np.array([np.broadcast_to(values, 3) for values in (mean, std)], float) / white
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} states no normalisation for RGB. Mend its config.") from error
    return Preprocess(*map(tuple, both.round(9).tolist()))


def read_tensors(source: str, landmark: str) -> dict[str, np.ndarray]:
    """Reads the network that has a tensor called `landmark`, under any prefix of a wrapper.

    The prefix is removed. So is any classifier on top, whether inside the network or beside it.
    """
    path = _fetch_from_hub(source, _WEIGHTS) if source.startswith(HUB) else _local_path(source)
    try:
        tensors = safetensors.numpy.load_file(path)
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give a whole .safetensors file.") from error
    prefixes = sorted(name.removesuffix(landmark) for name in tensors if name.endswith(landmark))
    if len(prefixes) > 1:
        raise InputError(
            f"{source} holds several networks, under {some_of([*map(repr, prefixes)])}. "
            "Save one of them alone."
        )
    prefix, inside = next(iter(prefixes), ""), {}
    for name, array in tensors.items():
        if name.startswith(prefix):
            inside[name.removeprefix(prefix)] = array
        elif (array.ndim == 4 and array.shape[1] <= 3) or (array.size == 3 and _SCALE.search(name)):
            raise InputError(
                f"{source} has {name} beside the network under {prefix!r}, and that may change "
                "the pixels. Save the network alone."
            )
    return {name: array for name, array in inside.items() if not name.startswith(_HEADS)}


def _fetch_from_hub(source: str, name: str) -> Path:
    try:
        return hub_file(source.removeprefix(HUB), name)
    except InputError as error:
        raise type(error)(f"{error} Or give a model's folder, or train from scratch.") from error


def _local_path(source: str, name: str = "") -> Path:
    path = Path(source).expanduser()
    return path.with_name(name or path.name)


def hub_file(repo: str, filename: str) -> Path:
    """Returns a file from the hub. A cached copy is used as is, so reruns need no network."""
    import huggingface_hub as hub

    with attempt_at(f"{repo}/{filename}"):
        try:
            cached = hub.try_to_load_from_cache(repo, filename)
            if isinstance(cached, str):
                return Path(cached)
            return Path(hub.hf_hub_download(repo, filename, library_name="ensmix"))
        except Exception as error:  # The hub's client passes on its HTTP library's errors.
            reason = _explain_failure(error, repo, filename)
            is_absent = isinstance(error, hub.errors.RemoteEntryNotFoundError)
            kind = AbsentError if is_absent else DownloadError
            raise kind(f"Cannot get {repo} from the Hugging Face hub: {reason}") from error


def _explain_failure(error: Exception, repo: str, filename: str) -> str:
    """Returns the cause of a failed download, and its remedy."""
    from huggingface_hub import constants, errors

    ahead = (
        "Fetch it on a machine with a network, as `ensmix download` does, and share or copy the "
        f"hub's cache to {constants.HF_HUB_CACHE}."
    )
    # Whatever kept the client from looking the file up, it reports only that it has no copy.
    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    match cause:
        case errors.GatedRepoError():  # A subclass of the next case's error.
            return f"it is gated. Ask for access at {constants.ENDPOINT}/{repo}, then {_LOG_IN}."
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return f"there is no such model. Check the name or, if the model is private, {_LOG_IN}."
        case errors.RemoteEntryNotFoundError():
            return f"the model has no file {filename}. Choose one that has."
        case errors.HfHubHTTPError():
            status = cause.response.status_code
            remedy = f"Check your token: {_LOG_IN}." if status in (401, 403) else "Try again later."
            return f"the hub answered {status}. {remedy}"
        case errors.OfflineModeIsEnabled():
            return f"it is not in the cache, and HF_HUB_OFFLINE forbids the network. {ahead}"
        case OSError(strerror=str(reason)):
            return f"{reason}. Check {constants.HF_HUB_CACHE}, or set HF_HOME to another folder."
        case _:
            detail = str(cause or error).partition("\n")[0].rstrip(".") or type(cause).__name__
            return f"there is no network, or the connection failed ({detail}). {ahead}"
