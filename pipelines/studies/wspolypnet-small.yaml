# Two backbones, with one view and with five, for two cores: from random weights, and without SAM.
task: localization
recipe: paper
base: {image_size: 96, clips.length: 4, clips.max_per_video: 20, segmenter: null, model: {weights: random, frozen_fraction: 0}, training: {learning_rate: 0.001, validations: 1}}
factors:
  model.network: [x3d_m, r3d_18]
  maps.five_views: [false, true]
seeds: 2
budget: {steps: 100}
metrics: [corloc30, corloc50, roc_auc]
