# The best localizer that we have measured on both stills and procedures: DINOv2 patches, then SAM 2.
image_size: 252
model:
  network: dinov2
  depth: 0.75
  top_patches: 8
maps:
  mask_level: 0.36
segmenter:
  prompts: boxes
  weights: facebook/sam2.1-hiera-tiny
  image_size: 512
training:
  epochs: 10
  batch_size: 16
  optimizer: adam
  learning_rate: 0.003
  weight_decay: 0.06
  warmup_fraction: 0.05
  # Telling videos apart is not what the model is for, so it does not pick the weights.
  validations: 1
