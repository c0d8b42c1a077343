# The best detector that we have measured on a CPU.
image_size: 320
model:
  family: timm
  backbone: convnext_atto.d2_in1k
  size: n
  # The first layers find edges and colours already, and are the slowest to train.
  frozen: stem_|stages_0|conv_dw.weight
  backbone_learning_rate_factor: 0.25
loss:
  box: m2iou
  class_gain: 1.5
negatives:
  ratio: 0.25
augmentation:
  flips: true
  rotate_probability: 0.3
  zoom_min: 0.6
  zoom_max: 1.35
  shift_fraction: 0.18
  colour_strength: 0.7
  blur_probability: 0.2
  compression_probability: 0.15
  overlay_probability: 0.3
  transplant_probability: 0.25
  mosaic_probability: 0.25
  start_size_fraction: 0.5
export:
  # Most of its training is on smaller pictures, in which it often boxes large polyps better.
  size_fractions: [1, 0.9, 0.8, 0.7]
training:
  epochs: 80
  batch_size: 16
  optimizer: adamw
  learning_rate: 0.002
  weight_decay: 0.05
  warmup_fraction: 0.05
  ema_decay: 0.998
  validations: 5
