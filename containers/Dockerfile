# Untested: this recipe has never been built. See docs/containers.md.
#
#   docker build -f containers/Dockerfile --build-arg BASE=YOUR_TRAINING_IMAGE -t ringside .
#
# BASE is any Ubuntu 24.04 or Debian 12 image with nvcc. ringside loads that image's own NCCL.
ARG BASE=nvidia/cuda:12.8.1-devel-ubuntu24.04
FROM ${BASE}

COPY . /opt/ringside-source
RUN /opt/ringside-source/containers/install && rm -rf /opt/ringside-source

CMD ["ringside", "--help"]
