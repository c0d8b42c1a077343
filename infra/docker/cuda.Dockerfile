# From the repository's root: docker build -f infra/docker/cuda.Dockerfile -t polypflow:0.1.0-cuda .
# The locked PyTorch wheels bring CUDA and NCCL with them; the node brings the driver.
FROM python:3.14-slim-bookworm
COPY infra/docker/install.sh requirements.lock /tmp/build/
RUN sh /tmp/build/install.sh
COPY . /tmp/build/source
RUN pip install --no-cache-dir --no-deps --no-build-isolation /tmp/build/source && rm -rf /tmp/build
USER 1000:1000
WORKDIR /home/polypflow
ENV HOME=/home/polypflow POLYPFLOW_WORKSPACE=/tmp/polypflow NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=nowhere
CMD ["polypflow", "--help"]
