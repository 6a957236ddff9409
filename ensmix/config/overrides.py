"""Applies overrides, such as `--config.KEY=VALUE` and presets, to a config."""

import contextlib
from collections.abc import Mapping
from typing import Any

from flax.traverse_util import flatten_dict

from ensmix.config.schema import (
    TopLevel,
    fixed_sections,
    link_key,
    links_of,
    section_names,
    validate_chain,
)
from ensmix.config.spec import DEFAULTS, FAMILIES, Spec, resolve
from ensmix.config.values import as_section, config_fields
from ensmix.core.errors import InputError, nearest

AUTHORS_NORM_GROUPS = 8  # They take batch norm's statistics on each core of a TPU.
_PRINTED_DROPS = (80 / 250, 160 / 250, 200 / 250)


def apply_overrides(config: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a copy of `config` with dotted keys set. The values are checked when it is parsed."""
    result, remaining = dict(config), dict(overrides)

    # Which components there are decides which other keys exist, so they go first.
    for family in DEFAULTS.keys() & {key.partition(".")[0] for key in overrides}:
        result[family] = _apply_names(Spec.of_section(family, result.get(family, {})), remaining)
    if "augment.chain" in remaining:
        chain = validate_chain(remaining.pop("augment.chain"))
        old, keys = as_section(result.get("augment", {}), "augment"), map(link_key, chain)
        result["augment"] = {"chain": chain} | {key: old.get(key, {}) for key in keys}
    if any(key.startswith("augment.") for key in remaining):
        links = {key: _apply_inner_names(link, remaining) for key, link in links_of(result).items()}
        result["augment"] = {**result.get("augment", {}), **links}

    chosen = remaining.pop("preset", None)
    # A preset sees the config as the other overrides leave it, and never undoes one of them.
    changes = preset(chosen, apply_overrides(result, remaining)) if chosen else {}
    for key, value in (changes | remaining).items():
        *path, last = key.split(".")
        if key not in _keys_in(result, path[0] if path else ""):
            guess = nearest(key, _all_keys(result))
            raise InputError(f"Unknown config key {key}. Did you mean {guess}?")
        section = result
        for part in path:
            section[part] = dict(as_section(section.get(part, {}), part))
            section = section[part]
        section[last] = value
    return result


def _apply_names(spec: Spec, remaining: dict[str, Any]) -> dict[str, Any]:
    """Returns the spec's section, after popping and applying the overrides of its names."""
    if (name := remaining.pop(f"{spec.path}.name", None)) not in (None, spec.name):
        spec = _switch_component(spec, name)
    return {"name": spec.name} | _apply_inner_names(spec, remaining)


def _apply_inner_names(spec: Spec, remaining: dict[str, Any]) -> dict[str, Any]:
    """Returns the spec's keys, after applying the overrides of its inner components' names.

    For an inner component, `KEY=NAME` is short for `KEY.name=NAME`.
    """
    if (inner := spec.inner) is None:
        return dict(spec.keys)
    if isinstance(remaining.get(inner.path), str):
        remaining[f"{inner.path}.name"] = remaining.pop(inner.path)
    return {**spec.keys, inner.key: _apply_names(inner, remaining)}


def _switch_component(spec: Spec, name: str) -> Spec:
    """Replaces a component, keeping the settings of the two classes' nearest common base.

    Those settings mean the same to both, which two keys that merely have the same name need not.
    """
    cls = resolve(spec.family, name)
    family = FAMILIES[spec.family]
    bases = (base for base in spec.cls.__mro__ if issubclass(base, family))
    shared = config_fields(next(base for base in bases if issubclass(cls, base)))
    old, new = config_fields(spec.cls), config_fields(cls)
    # A class that changes a shared default, as a single network does its size, keeps its own.
    kept = {
        key: value
        for key, value in spec.keys.items()
        if key in shared.keys() & new.keys()
        and old[key].default == new[key].default == shared[key].default
    }
    return Spec(spec.family, name, kept, spec.path)


def _keys_in(config: Mapping[str, Any], section: str) -> list[str]:
    """Lists the dotted keys of one section, or else those outside all sections."""
    if section in DEFAULTS:
        spec: Spec = Spec.of_section(section, config.get(section, {}))
        return [f"{section}.name", *spec.dotted_keys()]
    if section == "augment":
        links = links_of(config).values()
        return ["augment.chain", *(key for link in links for key in link.dotted_keys())]
    if kind := fixed_sections().get(section):
        return [f"{section}.{key}" for key in config_fields(kind)]
    top_level = dict.fromkeys(config_fields(TopLevel)) | {"paper": config.get("paper", {})}
    return list(flatten_dict(top_level, sep="."))


def _all_keys(config: Mapping[str, Any]) -> list[str]:
    keys = ["preset"]
    for section in ("", *section_names()):
        with contextlib.suppress(InputError):  # A stored run's class may be gone.
            keys += _keys_in(config, section)
    return keys


def preset(name: Any, config: Mapping[str, Any]) -> dict[str, Any]:
    if name in ("none", "None"):
        return {}
    if name != "authors":
        raise InputError(f"Unknown preset {name!r}. The choices are authors and none.")
    return _authors_overrides(config)


def _authors_overrides(config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the overrides that follow the code of the calibration paper's authors."""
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
