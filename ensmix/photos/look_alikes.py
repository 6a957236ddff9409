"""Encodes the photos before they are split, so that near-copies and bursts stay together."""

import numpy as np

from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Bursts, Split
from ensmix.core.model import LoadedEncoder
from ensmix.data.images.source import LookAlikeFinder
from ensmix.data.loading import preprocess_for
from ensmix.encoders.dinov2 import DINOv2
from ensmix.evaluation.scoring import caching_inference
from ensmix.io.console import logger
from ensmix.metrics.bursts import find_look_alikes
from ensmix.runtime.devices import start_devices
from ensmix.runtime.processes import on_lead


def look_alike_finder(experiment: Experiment) -> LookAlikeFinder | None:
    """Uses the recipe's encoder, or the DINOv2 that it fine-tunes. Other recipes have neither."""
    encoder, start = experiment.make_encoder(), experiment.train.start_from
    if encoder is None and experiment.network.name == "vit" and start:
        encoder = DINOv2(weights=start)
    if encoder is None:
        return None

    def find(photos: Split, may_have_bursts: bool) -> tuple[np.ndarray, Bursts | None]:
        assert photos.units is not None
        logger.info(f"Encoding {len(photos):,} images to find look-alikes, unless that is cached.")
        runtime = experiment.runtime
        devices = start_devices(runtime.devices, deterministic=runtime.deterministic)
        loaded = devices.replicate(LoadedEncoder(encoder, on_lead(encoder.load)()))
        preprocess = preprocess_for(experiment.data_settings, photos.inputs)
        vectors = caching_inference(experiment, devices).encode(loaded, preprocess, photos.inputs)
        return find_look_alikes(
            vectors, photos.labels, photos.units, may_have_bursts=may_have_bursts
        )

    return find
