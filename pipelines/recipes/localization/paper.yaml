# WSPolypNet as published: X3D-M from Kinetics-400, five views, and MedSAM2's tracks.
image_size: 224
clips: {length: 30}
model:
  network: x3d_m
  weights: pretrained
  frozen_fraction: 0.1
maps:
  five_views: true
  max_false_alert_rate: null
segmenter:
  prompts: tracks
  weights: wanglab/MedSAM2
  image_size: 512
training:
  epochs: 50
  batch_size: 8
  optimizer: adamw
  learning_rate: 0.0001
  weight_decay: 0.01
  schedule: cosine
