# How many polyp-free frames to train on, for each image with a polyp.
task: detection
factors:
  negatives.ratio: [0, 0.1, 0.2, 0.5, 1]
seeds: 3
budget: {steps: 8000}
