"""What each model minimises."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from derain_cli.evaluation.metrics import batch_ssim
from derain_cli.networks.detector import Detector
from derain_cli.networks.discriminator import DISCRIMINATORS, Discriminator
from derain_cli.networks.guidance import with_guide
from derain_cli.networks.rcdnet import RcdNet
from derain_cli.networks.rgan import Rgan
from derain_cli.training.losses import (
    adversarial_loss,
    f_measure_loss,
    feature_loss,
    gradient_loss,
    relative_error,
    rmse,
)
from derain_cli.training.recipe import Loss


class Objective(ABC):
    """Runs under autocast."""

    discriminator: Discriminator | None = None

    def __init__(self, weights: Loss) -> None:
        self.weights = weights

    @abstractmethod
    def __call__(self, network: Any, picture: Tensor, target: Tensor, full: bool) -> tuple[Tensor, Tensor | None]:
        """The network's loss, and the discriminator's once the run is in its `full`, adversarial phase."""


class GanObjective(Objective):
    discriminator: Discriminator

    def __init__(self, weights: Loss) -> None:
        super().__init__(weights)
        self.discriminator = DISCRIMINATORS[weights.discriminator]()

    def base_loss(self, picture: Tensor, output: Tensor, target: Tensor) -> Tensor:
        weights = self.weights
        logits, features = self.discriminator(picture, output)
        loss = weights.adversarial * adversarial_loss(logits, real=True) + weights.l1 * functional.l1_loss(
            output, target
        )
        if weights.feature_matching:
            loss = loss + weights.feature_matching * feature_loss(features, self.discriminator(picture, target)[1])
        return loss

    def discriminator_loss(self, picture: Tensor, outputs: list[Tensor], target: Tensor) -> Tensor:
        fakes = [adversarial_loss(self.discriminator(picture, output.detach())[0], real=False) for output in outputs]
        return (adversarial_loss(self.discriminator(picture, target)[0], real=True) + sum(fakes) / len(fakes)) / 2


class SganObjective(GanObjective):
    def __call__(self, network: Any, picture: Tensor, target: Tensor, full: bool) -> tuple[Tensor, Tensor | None]:
        picture, guide = with_guide(network, picture)
        output = network(picture, guide)
        loss = self.weights.pixel * rmse(output, target)
        if not full:
            return loss, None
        loss = loss + self.base_loss(picture, output, target)
        loss = loss + self.weights.f_measure * f_measure_loss(picture, output, target, self.weights.mask_threshold)
        return loss, self.discriminator_loss(picture, [output], target)


class RganObjective(GanObjective):
    FIRST_PIXEL_SHARE = 0.2  # the first estimate is a means to the second

    def __call__(self, network: Rgan, picture: Tensor, target: Tensor, full: bool) -> tuple[Tensor, Tensor | None]:
        picture, guide = with_guide(network, picture)
        outputs = network.estimates(picture, guide, self.weights.refiner_trains_first)
        first, last = outputs[0], outputs[-1]
        loss = self.weights.pixel * torch.lerp(rmse(last, target), rmse(first, target), self.FIRST_PIXEL_SHARE)
        if not full:
            return loss, None
        loss = loss + sum(self.base_loss(picture, output, target) for output in outputs)
        loss = loss + self.weights.gradient * gradient_loss(first, target, self.weights.gradient_alpha)
        with torch.autocast(picture.device.type, enabled=False):  # variances vanish in half precision
            loss = loss + self.weights.ssim * (1 - batch_ssim(last, target))
        return loss, self.discriminator_loss(picture, outputs, target)


class RcdNetObjective(Objective):
    def __call__(self, network: RcdNet, picture: Tensor, target: Tensor, full: bool) -> tuple[Tensor, Tensor | None]:
        weights = self.weights
        error = rmse if weights.stage_error == "rmse" else functional.mse_loss
        *stages, final = network.stages(picture)
        rain_errors = [error(stage.rain, picture - target) for stage in stages if stage.rain is not None]
        loss = error(final.background, target) + weights.final_rain * rain_errors.pop()
        loss = loss + weights.stage_background * sum(error(stage.background, target) for stage in stages)
        return weights.pixel * (loss + weights.stage_rain * sum(rain_errors)), None


class TemporalObjective(Objective):
    def __call__(self, network: Any, picture: Tensor, target: Tensor, full: bool) -> tuple[Tensor, Tensor | None]:
        return self.weights.pixel * relative_error(network(picture), target), None


class DetectorObjective(Objective):
    SMOOTHING = 0.01  # some labels are wrong

    def __call__(self, network: Detector, picture: Tensor, target: Tensor, full: bool) -> tuple[Tensor, Tensor | None]:
        labels = (target[:, 0, 0, 0] * 255).round().long()
        return functional.cross_entropy(network.logits(picture), labels, label_smoothing=self.SMOOTHING), None
