# YOLO-LAN's tables: each arm adds one thing to the one before. It needs GPUs and COCO weights.
task: detection
recipe: paper
arms:
  CIoU: {loss.box: ciou, augmentation.ten_views: false, negatives.ratio: 0}
  M2IoU: {augmentation.ten_views: false, negatives.ratio: 0}
  Ten views: {negatives.ratio: 0}
  10% negatives: {negatives.ratio: 0.1}
  20% negatives: {negatives.ratio: 0.2}
  CLAHE: {negatives.ratio: 0.2, augmentation.clahe: true}
against: previous
factors:
  model.family: [yolov8, yolov12]
  model.size: [n, s, m, l]
seeds: 3
# As in the paper, so the ten views also train ten times as long. In steps they would not.
budget: {epochs: 200}
base: {training.validations: 200}
metrics: [map50, map50_95, frame_false_positive_rate]
