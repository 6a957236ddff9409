"""What `benchmarks.accelerator` found, as Markdown for the docs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from benchmarks.measuring import markdown_table
from benchmarks.trials import Outcome

Outcomes = Mapping[str, Outcome]

_RATE = "train_member_images_per_s"
_GOAL_RATIO = 1.5
_PAPERS_ACCURACY, _PAPERS_ECE, _GOAL_MINUTES = 0.975, 0.0045, 10
_TINY = "**This was a tiny trial, whose figures say nothing of speed or accuracy.**"
_SAME_LOSS = 0.01  # A GPU's sums differ from run to run in their last bits.


def page(machine: Mapping[str, Any], outcomes: Outcomes) -> str:
    done = {name: outcome for name, outcome in outcomes.items() if outcome.status == "done"}
    steps = {name: done[name] for name in done if name.startswith(("step-", "peer-"))}
    runs = {name: outcome for name, outcome in done.items() if "results" in outcome.figures}
    parts = [
        f"Measured on {machine['count']} x {machine['kind']}, with JAX {machine['jax']} and Python "
        f"{machine['python']}.",
        *([_TINY] if machine["tiny"] else []),
        *([f"`tests/accelerator`: {done['tests'].figures['summary']}."] if "tests" in done else []),
        *_about_steps(steps),
        *_about_runs(runs),
    ]
    if others := [
        (name, one.status.replace("|", "/")) for name, one in outcomes.items() if name not in done
    ]:
        parts.append(markdown_table(["without a result", "why"], others))
    return "\n\n".join(parts) + "\n"


def _about_steps(steps: Outcomes) -> Iterator[str]:
    if not steps:
        return
    found = {name: outcome.figures for name, outcome in steps.items()}
    rows = [
        (name, step["library"], step["device"], f"{step[_RATE]:,.0f}", f"{step['peak_gb']:.1f}")
        for name, step in found.items()
    ]
    yield markdown_table(["step", "library", "on one", "member-images a second", "GB"], rows)

    ours, in_graphs = found.get("step-bfloat16"), found.get("step-bfloat16-graphs")
    peers = {
        name: step[_RATE]
        for name, step in found.items()
        if name.startswith("peer-") and ours and step["device"] == ours["device"]
    }
    if ours and any(found[name]["compile"] for name in peers):
        fastest = max(peers, key=lambda name: peers[name])
        ratio = ours[_RATE] / peers[fastest]
        yield (
            f"In bfloat16, ensmix trains at {ratio:.2f} times the rate of the peer at its fastest "
            f"({fastest}). The goal of {_GOAL_RATIO} is {_met(ratio >= _GOAL_RATIO)}."
        )
    if ours and in_graphs:
        gap = np.abs(np.divide(in_graphs["first_losses"], ours["first_losses"]) - 1).max()
        yield (
            f"With convolutions in CUDA graphs, the first losses differ by up to {gap:.2%}, so the "
            f"results are {'the same' if gap < _SAME_LOSS else '**not** the same'}."
        )


def _about_runs(runs: Outcomes) -> Iterator[str]:
    if not runs:
        return
    results = {name: outcome.figures["results"] for name, outcome in runs.items()}
    rows = [
        (name, _validation_nll(found), *_test_figures(found), f"{runs[name].seconds / 60:.1f}")
        for name, found in results.items()
    ]
    headings = ["run, with one seed", "validation NLL", "accuracy", "ECE", "corrupted accuracy"]
    yield markdown_table([*headings, "minutes in all"], rows)

    in_time = [
        name
        for name, found in results.items()
        if "validation" in found and runs[name].seconds <= 60 * _GOAL_MINUTES
    ]
    goal = f"the paper's {_PAPERS_ACCURACY:.1%} with an ECE of {_PAPERS_ECE:.2%}"
    if not in_time:
        yield f"No run with a validation split took {_GOAL_MINUTES} minutes or less."
        return
    best = min(in_time, key=lambda name: results[name]["validation"]["ensemble"]["nll"])
    test = results[best]["test"]["ensemble"]
    is_met = test["accuracy"] >= _PAPERS_ACCURACY and test["ece"] <= _PAPERS_ECE
    yield (
        f"Of the runs within {_GOAL_MINUTES} minutes, {best} has the lowest validation NLL. "
        f"For it, the goal of {goal} is {_met(is_met)}."
    )


def _validation_nll(results: Mapping[str, Any]) -> str:
    return f"{results['validation']['ensemble']['nll']:.3f}" if "validation" in results else ""


def _test_figures(results: Mapping[str, Any]) -> tuple[str, str, str]:
    test, shift = results["test"]["ensemble"], results.get("shift")
    corrupted = f"{shift['ensemble']['accuracy']:.2%}" if shift else ""
    return f"{test['accuracy']:.2%}", f"{test['ece']:.2%}", corrupted


def _met(is_met: bool) -> str:
    return "met" if is_met else "missed"
