# The ratio of polyp-free frames, for two cores.
task: detection
base: {image_size: 128, export.int8: false, training.validations: 2}
factors:
  negatives.ratio: [0, 0.1, 0.4]
seeds: 3
budget: {steps: 250}
