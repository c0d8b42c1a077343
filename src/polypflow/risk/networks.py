"""Bionnica's parts, the networks that it is compared with, and frozen pretrained features."""

from pathlib import Path

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F

from polypflow.runtime.backbones import PatchFeatures

_AUTOENCODER_SIDE = 64
_MASK_CELLS = 8


def standardised(images: Tensor) -> Tensor:
    """uint8 (N, H, W, 3) to (N, 3, H, W), each picture with even brightness and contrast."""
    pixels = images.permute(0, 3, 1, 2).float()
    centred = pixels - pixels.mean(dim=(1, 2, 3), keepdim=True)
    return centred / (centred.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 1)


def trunk(name: str) -> nn.Module:
    """A network from standardised pictures to the features under its last layer."""
    if name == "bionnica":
        blocks = [_block(3, 32, 3, padding=1, pool=(2, 2)), _block(32, 64, 3, pool=(2, 2))]
        return nn.Sequential(*blocks, _block(64, 128, 3, pool=(2, 2)), nn.Flatten())
    network = torchvision.models.get_model("alexnet" if name == "zfnet" else name)
    if name == "zfnet":  # AlexNet's dense layers, over finer and wider convolutions.
        network.features = nn.Sequential(
            _block(3, 96, 7, stride=2, padding=1, pool=(3, 2, 1)),
            nn.LocalResponseNorm(5),
            _block(96, 256, 5, stride=2, pool=(3, 2, 1)),
            nn.LocalResponseNorm(5),
            _block(256, 384, 3, padding=1),
            _block(384, 384, 3, padding=1),
            _block(384, 256, 3, padding=1, pool=(3, 2)),
        )
    if name == "resnet50":
        network.fc = nn.Identity()
    else:
        network.classifier[-1] = nn.Identity()
    return network


def _block(
    inputs: int, outputs: int, kernel: int, stride: int = 1, padding: int = 0, pool: tuple = ()
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding)
    return nn.Sequential(convolution, nn.ReLU(), *([nn.MaxPool2d(*pool)] if pool else []))


class MaskedAutoencoder(nn.Module):
    """It learns to fill in one colour of a chessboard laid over the picture."""

    def __init__(self, latent_size: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            *(_block(*widths, 4, 2, 1) for widths in ((3, 16), (16, 32), (32, 64), (64, 64))),
            nn.Flatten(),
            nn.Linear(64 * 4 * 4, latent_size),
        )
        decoder: list[nn.Module] = [nn.Linear(latent_size, 64 * 4 * 4), nn.Unflatten(1, (64, 4, 4))]
        for widths in ((64, 64), (64, 32), (32, 16), (16, 3)):
            decoder += [nn.ReLU(), nn.ConvTranspose2d(*widths, 4, 2, 1)]
        self.decoder = nn.Sequential(*decoder)

    def latent(self, images: Tensor) -> Tensor:
        return self.encoder(self._shrunk(images))

    def forward(self, images: Tensor, colours: Tensor) -> Tensor:
        """Each picture's squared error on the hidden half. `colours` (N,) says which is hidden."""
        pixels = self._shrunk(images)
        cell = (
            torch.arange(_AUTOENCODER_SIDE, device=images.device) * _MASK_CELLS // _AUTOENCODER_SIDE
        )
        hidden = ((cell[:, None] + cell) % 2 == colours.view(-1, 1, 1, 1)).float()
        error = (self.decoder(self.encoder(pixels * (1 - hidden))) - pixels).square()
        return 2 * (error * hidden).mean(dim=(1, 2, 3))

    @staticmethod
    def _shrunk(images: Tensor) -> Tensor:
        return F.interpolate(standardised(images), _AUTOENCODER_SIDE, mode="bilinear")


class FrozenFeatures(nn.Module):
    """The mean of a crop's middle patches, where the lesion is, at three depths of DINOv2.

    Its middle blocks tell a polyp's surface better than its last ones, which are dropped.
    """

    DEPTHS = (1 / 3, 1 / 2, 2 / 3)

    def __init__(self, backbone: str, image_size: int, weights: Path | None) -> None:
        super().__init__()
        self.features = PatchFeatures(backbone, image_size, weights, self.DEPTHS)
        self.width = self.features.width

    def forward(self, images: Tensor) -> Tensor:
        patches = self.features(images)
        rim = patches.shape[1] // 4
        return patches[:, rim:-rim, rim:-rim].mean(dim=(1, 2))
