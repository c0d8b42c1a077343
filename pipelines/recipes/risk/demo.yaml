# A small Bionnica, so that the demo downloads nothing. For phantom data only.
image_size: 64
captures: {loose_copies: 2}
model:
  network: bionnica
  autoencoder: {epochs: 3, latent_size: 16}
  user_columns: [reader]
  item_columns: [light_mode]
  resample: true
gate: {min_groups: 4}
training: {epochs: 5, batch_size: 32, optimizer: adam, validations: 1}
