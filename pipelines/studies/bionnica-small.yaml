# Bionnica's comparisons, for two cores.
task: risk
recipe: paper
base: {image_size: 64, model.autoencoder.epochs: 5, training.validations: 1}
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
seeds: 2
budget: {epochs: 3}
