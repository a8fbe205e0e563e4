# docker build -t fcbiotype .        docs/hpc.md describes the build arguments.
ARG BASE_IMAGE=debian:bookworm-slim

# Gigabytes that change only with the pins, so that a change of code rebuilds quickly.
FROM ${BASE_IMAGE} AS dependencies
ARG TORCH=default
ARG TORCH_INDEX=https://download.pytorch.org/whl
COPY setup.cfg constraints.txt /usr/src/fcbiotype/
COPY containers/install.sh /usr/src/fcbiotype/containers/
RUN sh /usr/src/fcbiotype/containers/install.sh python dependencies

FROM dependencies AS build
ARG ATLASES=all
ARG ATLAS_SOURCE=official
COPY . /src
RUN sh /src/containers/install.sh wheel app atlases && mkdir -p /opt/fcbiotype/atlases

# The wheel is copied, not mounted: buildah's cache misses changes in a mounted stage, and would keep the old code.
FROM dependencies
COPY --from=build /opt/fcbiotype/atlases /opt/fcbiotype/atlases
COPY --from=build /src/dist /usr/src/fcbiotype/dist
RUN sh /usr/src/fcbiotype/containers/install.sh app

ARG REVISION=unknown
LABEL org.opencontainers.image.title="fcbiotype" \
      org.opencontainers.image.description="A BIDS App for functional connectomes, population-graph classification and FCD biotyping" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="0.2.0" \
      org.opencontainers.image.revision="${REVISION}"

ENV PATH=/opt/fcbiotype/bin:${PATH} \
    FCBIOTYPE_ATLAS_DIR=/opt/fcbiotype/atlases \
    LANG=C.UTF-8 \
    TORCH_DISABLE_NATIVE_JIT=1 \
    PYTHONUNBUFFERED=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["fcbiotype"]
CMD ["--help"]
