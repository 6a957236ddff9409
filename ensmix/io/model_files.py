"""The files of a pretrained model: `hf:NAME` on the hub, or a `.safetensors` file on a disk."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ensmix.core.errors import InputError
from ensmix.io.attempts import DownloadError, attempt_at
from ensmix.io.paths import PathLike

HUB = "hf:"
_WEIGHTS, _CONFIG = "model.safetensors", "config.json"
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def is_pretrained(source: str) -> bool:
    return source.startswith(HUB) or source.endswith(".safetensors")


def source_of(given: PathLike) -> str:
    """Returns the source for a name on the hub, a model's folder or its file."""
    text, path = os.fspath(given), Path(given).expanduser().absolute()
    if text.endswith(".safetensors"):
        return str(path)
    if path.is_dir() or not isinstance(given, str) or text.startswith(("/", ".", "~")):
        return str(path / _WEIGHTS)
    return HUB + text.removeprefix(HUB)


def read_config(source: str) -> dict[str, Any] | None:
    """Reads the model's `config.json`. A lone file of weights has none."""
    if source.startswith(HUB):
        path = _fetch_from_hub(source, _CONFIG)
    elif Path(source).name != _WEIGHTS or not (path := _local_path(source, _CONFIG)).exists():
        return None
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Get the model again.") from error


def read_tensors(source: str) -> dict[str, np.ndarray]:
    path = _fetch_from_hub(source, _WEIGHTS) if source.startswith(HUB) else _local_path(source)
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give a whole .safetensors file.") from error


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
            raise DownloadError(f"Cannot get {repo} from the Hugging Face hub: {reason}") from error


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
