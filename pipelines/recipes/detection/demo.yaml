# Small, and from random weights, so that the demo downloads nothing. For phantom data only.
image_size: 160
model:
  family: yolov8
  size: n
  weights: random
augmentation:
  flips: true
  zoom_min: 0.8
  zoom_max: 1.2
  shift_fraction: 0.1
  colour_strength: 0.4
export:
  int8: false
training:
  minutes: 2
  learning_rate: 0.003
  weight_decay: 0.01
  warmup_fraction: 0.05
  validations: 8
