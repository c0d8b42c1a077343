# A search over the default detector's rates and gains, for two cores.
task: detection
base: {image_size: 96, export.size_fractions: [1], augmentation.start_size_fraction: 1}
factors:
  training.learning_rate: [0.0003, 0.002, 0.012]
  model.backbone_learning_rate_factor: [0.03, 0.25, 1]
  loss.class_gain: [0.5, 4]
search: {trials: 12}
budget: {steps: 162}
