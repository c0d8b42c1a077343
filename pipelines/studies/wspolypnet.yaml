# WSPolypNet's backbones and views. Arms with one backbone share its training. It needs GPUs.
task: localization
recipe: paper
arms:
  Map only: {segmenter: null, maps.five_views: false}
  One view: {maps.five_views: false}
  Five views: {}
against: previous
factors:
  model.network: [x3d_m, slow_r50, slowfast_r50, r3d_18, r2plus1d_18]
seeds: 3
budget: {epochs: 50}
metrics: [corloc30, corloc50, corloc70, corloc50_small, roc_auc]
