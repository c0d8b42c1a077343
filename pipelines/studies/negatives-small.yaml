# The ratio of polyp-free frames, for two cores.
task: detection
base: {image_size: 128, export.size_fractions: [1], training.validations: 2}
factors:
  negatives.ratio: [0, 0.1, 0.4]
seeds: 3
budget: {steps: 250}
