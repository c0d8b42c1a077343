# The default's augmentation, with a larger network and input, for a GPU of 16 GB or more.
image_size: 640
model:
  family: timm
  backbone: convnext_tiny.fb_in22k
  size: m
  backbone_learning_rate_factor: 0.1
loss:
  box: m2iou
  class_gain: 1.5
negatives:
  ratio: 0.25
augmentation:
  flips: true
  rotate_probability: 0.3
  zoom_min: 0.5
  zoom_max: 1.4
  shift_fraction: 0.18
  colour_strength: 0.7
  blur_probability: 0.2
  compression_probability: 0.15
  overlay_probability: 0.3
  transplant_probability: 0.25
  mosaic_probability: 0.4
training:
  epochs: 100
  batch_size: 16
  optimizer: adamw
  learning_rate: 0.001
  weight_decay: 0.05
  warmup_fraction: 0.05
  ema_decay: 0.999
  validations: 20
