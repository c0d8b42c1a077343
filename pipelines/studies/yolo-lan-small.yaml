# YOLO-LAN's six arms for two cores. An ImageNet backbone stands in for the COCO weights.
task: detection
recipe: paper
base:
  image_size: 128
  model: {family: timm, frozen: stem_|stages_0|conv_dw.weight, backbone_learning_rate_factor: 0.25}
  training: {learning_rate: 0.002, schedule: cosine, warmup_fraction: 0.05, validations: 2}
arms:
  CIoU: {loss.box: ciou, augmentation.ten_views: false, negatives.ratio: 0}
  M2IoU: {augmentation.ten_views: false, negatives.ratio: 0}
  Ten views: {negatives.ratio: 0}
  10% negatives: {negatives.ratio: 0.1}
  20% negatives: {negatives.ratio: 0.2}
  CLAHE: {negatives.ratio: 0.2, augmentation.clahe: true}
against: previous
seeds: 3
budget: {steps: 250}
metrics: [map50, map50_95, frame_false_positive_rate]
