"""Time ensmix's training step and predictor on a Wide ResNet, and print one JSON line."""

import time

import jax

from benchmarks import measuring
from benchmarks.jobs import compile_on_noise
from ensmix.predictors.members import Members
from ensmix.runtime.inference import Inference

_HELD_OUT, _FIRST_STEPS = 10, 3


def main() -> None:
    parser = measuring.step_parser(__doc__)
    parser.add_argument("--plain", action="store_true", help="one plain network, on as many rows")
    parser.add_argument("--config", default="cifar10_be", help="whose augmentations to apply")
    parser.add_argument("--profile", metavar="FOLDER", help="for a trace of some further steps")
    arguments = parser.parse_args()
    images = arguments.images * (arguments.members if arguments.plain else 1)
    overrides = {
        "data.count": images + _HELD_OUT,
        "data.validation_size": _HELD_OUT,
        "data.hold_out": "always",
        "network.depth": arguments.depth,
        "network.width": arguments.width,
        "train.batch_size": images,
        "train.dtype": arguments.dtype,
        "runtime.devices": 1,
    }
    ensemble = (
        {"ensemble.name": "single"} if arguments.plain else {"ensemble.size": arguments.members}
    )

    started = time.perf_counter()
    job = compile_on_noise(arguments.config, overrides | ensemble)
    compile_seconds = time.perf_counter() - started
    setup, examples = job.setup, job.examples(0)
    state, device = setup.initial_state().packed(), setup.devices.one

    def train() -> float:
        nonlocal state
        state, loss = job.step(state, examples)
        return float(loss)

    first_losses = [train() for _ in range(_FIRST_STEPS)]

    def predict() -> None:
        predictor = Members().bind(setup.trainer.model(setup.trainer.unpacked(state)), {})
        Inference(setup.devices, images).predict(predictor, setup.dataset.splits["train"].inputs)

    def peak_bytes() -> int:
        return (device.memory_stats() or {}).get("peak_bytes_in_use") or measuring.peak_host_bytes()

    measuring.print_step_line(
        arguments,
        train,
        predict,
        peak_bytes,
        device=device.platform,
        parameters=setup.num_parameters,
        library=f"ensmix, JAX {jax.__version__}",
        compile_s=round(compile_seconds, 1),
        first_losses=first_losses,
    )
    if arguments.profile:
        with jax.profiler.trace(arguments.profile, create_perfetto_trace=True):
            for _ in range(_FIRST_STEPS):
                train()


if __name__ == "__main__":
    main()
