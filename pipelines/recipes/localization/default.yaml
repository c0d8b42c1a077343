# The best localizer that we have measured: a small head on frozen DINOv2 patches, then SAM 2.
image_size: 252
model:
  network: dinov2
  top_patches: 8
segmenter:
  prompts: boxes
  weights: facebook/sam2.1-hiera-tiny
  image_size: 512
training:
  epochs: 8
  batch_size: 16
  optimizer: adam
  learning_rate: 0.003
  weight_decay: 0.003
  warmup_fraction: 0.05
  # Telling videos apart is not what the model is for, so it does not pick the weights.
  validations: 1
