# The best risk model that we have measured: a linear layer on frozen DINOv2 features of the lesion.
image_size: 224
captures:
  margin: 0.5
  loose_copies: 2
model:
  network: dinov2
  backbone: facebook/dinov2-small
decision:
  inner_folds: 4
training:
  epochs: 20
  batch_size: 64
  optimizer: adam
  learning_rate: 0.002
  weight_decay: 0.15
  warmup_fraction: 0.05
  precision: float32
  # Validation data is spent on calibration and thresholds, not on picking an epoch.
  validations: 1
cross_validation:
  compare:
    Size alone: {model.network: none, model.use_size: true, training.learning_rate: 0.02, training.weight_decay: 0}
