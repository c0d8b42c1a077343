# The network and the augmentation that the benchmarks give both polypflow and Ultralytics.
image_size: 320
model: {family: yolov8, size: n, weights: random}
augmentation: {flips: true, zoom_min: 0.7, zoom_max: 1.3, shift_fraction: 0.1, colour_strength: 0.7}
training: {batch_size: 16, learning_rate: 0.002, weight_decay: 0.05, warmup_fraction: 0.1}
