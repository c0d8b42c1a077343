#!/bin/sh
# What both images hold besides polypflow. With TORCH_INDEX, PyTorch comes from there, without CUDA.
set -eu
lock=/tmp/build/requirements.lock
install="pip install --no-cache-dir --no-deps"

# KubeRay's probes call wget.
apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

apart='^sam2=='
if [ -n "${TORCH_INDEX:-}" ]; then
  apart='^(sam2==|torch==|torchvision==|triton==|cuda-|nvidia-[a-z]*(cu|nccl|nv))'
  grep -E '^torch(vision)?==' $lock | $install --index-url "$TORCH_INDEX" --requirement /dev/stdin
fi
grep -Ev "$apart" $lock | $install --requirement /dev/stdin
SAM2_BUILD_CUDA=0 $install --no-build-isolation "$(grep '^sam2==' $lock)"

useradd --create-home --uid 1000 polypflow
# Without this in its home, a Ray head queries the cloud metadata addresses.
echo 'provider: {type: local}' > /home/polypflow/ray_bootstrap_config.yaml
