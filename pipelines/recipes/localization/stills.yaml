# The default, tuned to labelled stills. From long procedures it learns less, or nothing.
image_size: 252
model:
  network: dinov2
  depth: 0.75
  top_patches: 5
  varied_copies: 1
maps:
  mask_level: 0.3
segmenter:
  prompts: boxes
  weights: facebook/sam2.1-hiera-tiny
  image_size: 512
training:
  epochs: 10
  batch_size: 16
  optimizer: adam
  learning_rate: 0.003
  weight_decay: 0.15
  warmup_fraction: 0.05
  # Telling videos apart is not what the model is for, so it does not pick the weights.
  validations: 1
