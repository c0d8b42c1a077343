# Random features and no SAM, so that the demo downloads nothing. For phantom data only.
image_size: 168
model: {weights: random, depth: 0.1, top_patches: 3}
maps: {mask_level: 0.4}
gate: {min_groups: 4}
training:
  epochs: 2
  batch_size: 4
  optimizer: adam
  learning_rate: 0.005
  weight_decay: 0.03
  validations: 1
