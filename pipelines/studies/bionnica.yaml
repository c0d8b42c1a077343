# Bionnica's comparisons, on one test set and over seeds. Its recipe makes them over folds.
task: risk
recipe: paper
arms:
  Bionnica: {}
  No autoencoder: {model.autoencoder: null}
  ZF Net:
    model.network: zfnet
    <<: &on_pictures_alone
      model.autoencoder: null
      model.user_columns: []
      model.item_columns: []
      training.learning_rate: 0.0001
  AlexNet: {model.network: alexnet, <<: *on_pictures_alone}
  ResNet-50: {model.network: resnet50, <<: *on_pictures_alone}
  VGG-16: {model.network: vgg16, <<: *on_pictures_alone}
seeds: 3
budget: {epochs: 30}
