# Real servers for the tests: micromamba create -y -p .tools -f infra/test-servers.yaml
channels:
  - conda-forge
dependencies:
  - seaweedfs=4.18
