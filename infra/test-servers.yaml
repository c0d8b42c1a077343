# Real servers for the tests: micromamba create -y -p .tools -f infra/test-servers.yaml
channels:
  - conda-forge
dependencies:
  - etcd=3.4
  - kubernetes-client=1.34
  - kubernetes-helm=4.2
  - kubernetes-server=1.34
  - postgresql=18
  - prometheus=2.34
  - seaweedfs=4.18
