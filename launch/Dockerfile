# From the root of a checkout:
#   docker build -f launch/Dockerfile --build-arg EXTRAS=cuda -t ensmix .
#   docker run --init --gpus all --stop-timeout 120 -v "$PWD:/work" ensmix train --config cifar10_be
FROM python:3.12-slim

# cuda, tpu, or empty for a CPU. JAX's CUDA wheels bring every library but the driver.
ARG EXTRAS=cuda
COPY pyproject.toml README.md LICENSE /source/
COPY ensmix /source/ensmix
COPY experiments /source/experiments
RUN pip install --no-cache-dir "/source[${EXTRAS}]"

ENV ENSMIX_DATA_DIR=/work/data
WORKDIR /work
# Not through a shell, so that `docker stop`'s SIGTERM reaches the run, which then saves.
ENTRYPOINT ["ensmix"]
