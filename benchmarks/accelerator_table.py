"""Writes what `benchmarks.accelerator` found as Markdown for the docs."""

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
        *_tables(steps, runs),
        *([] if machine["tiny"] else _goals(steps, runs)),
    ]
    if others := [
        (name, one.status.replace("|", "/")) for name, one in outcomes.items() if name not in done
    ]:
        parts.append(markdown_table(["without a result", "why"], others))
    return "\n\n".join(parts) + "\n"


def _tables(steps: Outcomes, runs: Outcomes) -> Iterator[str]:
    if steps:
        headings = ["step", "library", "on one", "member-images a second", "GB"]
        yield markdown_table(headings, [_step_row(name, steps[name].figures) for name in steps])
    if {"step-bfloat16", "step-bfloat16-graphs"} <= steps.keys():
        usual, in_graphs = (steps[f"step-bfloat16{kind}"].figures for kind in ("", "-graphs"))
        gap = np.abs(np.divide(in_graphs["first_losses"], usual["first_losses"]) - 1).max()
        yield (
            f"With convolutions in CUDA graphs, the first losses differ by up to {gap:.2%}, so the "
            f"results are {'the same' if gap < _SAME_LOSS else '**not** the same'}."
        )
    if runs:
        headings = ["run, with one seed", "validation NLL", "accuracy", "ECE", "corrupted accuracy"]
        yield markdown_table([*headings, "minutes in all"], map(_run_row, runs, runs.values()))


def _goals(steps: Outcomes, runs: Outcomes) -> Iterator[str]:
    ours = steps.get("step-bfloat16", Outcome()).figures
    peers = {
        name: step.figures
        for name, step in steps.items()
        if name.startswith("peer-") and step.figures["device"] == ours.get("device")
    }
    if any(peer["compile"] for peer in peers.values()):
        fastest = max(peers, key=lambda name: peers[name][_RATE])
        ratio = ours[_RATE] / peers[fastest][_RATE]
        yield (
            f"In bfloat16, ensmix trains at {ratio:.2f} times the rate of the peer at its fastest "
            f"({fastest}). The goal of {_GOAL_RATIO} is {_met(ratio >= _GOAL_RATIO)}."
        )

    in_time = {
        name: run.figures["results"]
        for name, run in runs.items()
        if "validation" in run.figures["results"] and run.seconds <= 60 * _GOAL_MINUTES
    }
    if in_time:
        best = min(in_time, key=lambda name: in_time[name]["validation"]["ensemble"]["nll"])
        test = in_time[best]["test"]["ensemble"]
        is_met = test["accuracy"] >= _PAPERS_ACCURACY and test["ece"] <= _PAPERS_ECE
        yield (
            f"Of the runs within {_GOAL_MINUTES} minutes, {best} has the lowest validation NLL. "
            f"For it, the goal of the paper's {_PAPERS_ACCURACY:.1%} with an ECE of "
            f"{_PAPERS_ECE:.2%} is {_met(is_met)}."
        )
    elif runs:
        yield f"No run with a validation split took {_GOAL_MINUTES} minutes or less."


def _step_row(name: str, step: Mapping[str, Any]) -> list[str]:
    return [name, step["library"], step["device"], f"{step[_RATE]:,.0f}", f"{step['peak_gb']:.1f}"]


def _run_row(name: str, run: Outcome) -> list[str]:
    results = run.figures["results"]
    test, validation, shift = (
        results.get(split, {}).get("ensemble") for split in ("test", "validation", "shift")
    )
    return [
        name,
        f"{validation['nll']:.3f}" if validation else "",
        f"{test['accuracy']:.2%}",
        f"{test['ece']:.2%}",
        f"{shift['accuracy']:.2%}" if shift else "",
        f"{run.seconds / 60:.1f}",
    ]


def _met(is_met: bool) -> str:
    return "met" if is_met else "missed"
