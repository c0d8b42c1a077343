# Bionnica as published. What the paper leaves open is listed in docs/risk.md.
image_size: 225
model:
  network: bionnica
  autoencoder: {epochs: 20, latent_size: 64}
  user_columns: [reader, experience, specialty]
  item_columns: [light_mode, site, size, morphology]
  resample: true
decision:
  target_sensitivity: null
  close_call_share: 0
  unfamiliar_share: 0
  scope: patient
  cutoff: 0.1
training:
  epochs: 30
  batch_size: 32
  optimizer: adam
  learning_rate: 0.001
  schedule: constant
cross_validation:
  folds: 15
  compare:
    No autoencoder: {model.autoencoder: null}
    ZF Net:
      model.network: zfnet
      <<: &on_pictures_alone
        model.autoencoder: null
        model.user_columns: []
        model.item_columns: []
        training.learning_rate: 0.0001
    VGG-16: {model.network: vgg16, <<: *on_pictures_alone}
    AlexNet: {model.network: alexnet, <<: *on_pictures_alone}
    ResNet-50: {model.network: resnet50, <<: *on_pictures_alone}
