"""`--config.preset=NAME`: several overrides in one, which depend on the experiment."""

from collections.abc import Mapping
from typing import Any

from ensmix.config.sections import links_of
from ensmix.config.spec import Spec
from ensmix.core.errors import InputError

AUTHORS_NORM_GROUPS = 8  # They take batch norm's statistics on each core of a TPU.
SCALES_WITH_GROUPS = ("paper", "gpu")
_PRINTED_DROPS = (80 / 250, 160 / 250, 200 / 250)


def preset(name: Any, config: Mapping[str, Any]) -> dict[str, Any]:
    if name in ("none", "None"):
        return {}
    if name != "authors":
        raise InputError(f"Unknown preset {name!r}. The choices are authors and none.")
    return _as_the_authors(config)


def _as_the_authors(config: Mapping[str, Any]) -> dict[str, Any]:
    """Where the code of the calibration paper's authors chooses otherwise than ensmix does."""
    links = {key: link.checked().keys for key, link in links_of(config).items()}
    ensemble, schedule = (
        Spec.of_section(family, config.get(family, {})).checked().keys
        for family in ("ensemble", "schedule")
    )
    changes: dict[str, Any] = {}
    if not ensemble.get("sync_batch_norm"):
        changes["ensemble.norm_groups"] = AUTHORS_NORM_GROUPS
    if "average_losses" in ensemble:
        changes |= {"ensemble.average_losses": True, "ensemble.sampler": "tiled"}
    if schedule.get("milestones") == _PRINTED_DROPS:
        changes["schedule.milestones"] = (100 / 250, 200 / 250, 250 / 250)
    if links.get("crop_flip", {}).get("padding") == 4:
        changes["augment.crop_flip.padding"] = 2
    if "augmix" in links:
        theirs = {"policy": "randaugment", "concentration": 0.5, "clean_member": True}
        changes |= {f"augment.augmix.{key}": value for key, value in theirs.items()}
    return changes
