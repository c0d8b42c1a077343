# YOLO-LAN as published: M2IoU, ten views and 20% negatives, from COCO weights.
image_size: 512
model:
  family: yolov12
  size: n
  weights: pretrained
loss:
  box: m2iou
  m2iou_alpha: 0.25
negatives:
  ratio: 0.2
augmentation:
  ten_views: true
  clahe: false
splits:
  val_fraction: 0.2
  test_fraction: 0.1
training:
  epochs: 200
  patience: 150
  batch_size: 16
  optimizer: adam
  learning_rate: 0.0001
  schedule: constant
