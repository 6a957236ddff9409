"""What experiments need from the network, so that it can be fetched ahead of time."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator

from ensmix.config.experiment import Experiment
from ensmix.io import model_files
from ensmix.networks import pretrained


@dataclasses.dataclass(frozen=True)
class Need:
    kind: str
    name: str
    settings: str
    """All the settings that decide what is fetched."""
    fetch: Callable[[], object] = dataclasses.field(compare=False)


def needs_of(experiments: Iterable[Experiment]) -> list[Need]:
    """Lists what the experiments must download. A need that several share is listed once."""
    return list(dict.fromkeys(need for experiment in experiments for need in _needs(experiment)))


def _needs(experiment: Experiment) -> Iterator[Need]:
    # Any source or encoder, a user's too, downloads when it is read.
    source, data = experiment.data.make(), repr(experiment.data.to_dict())
    yield Need("data", experiment.data.name, data, source.read)
    for kind, evaluator in experiment.evaluators.items():
        for name, fetch in evaluator.downloads(source).items():
            yield Need(kind, name, data, fetch)
    if (start := experiment.train.start_from) and model_files.is_pretrained(start):
        yield Need("weights", start, start, functools.partial(pretrained.variables, start))
    if (encoder := experiment.make_encoder()) is not None:
        settings = repr(experiment.encoder.to_dict())
        yield Need("encoder", experiment.encoder.name, settings, encoder.load)
