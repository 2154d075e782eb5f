"""Each loss against a value worked out on paper."""

import math
from types import SimpleNamespace

import pytest
import torch

from derain_cli.networks.rcdnet import Stage
from derain_cli.training.losses import adversarial_loss, f_measure_loss, feature_loss, gradient_loss, rmse
from derain_cli.training.objectives import RcdNetObjective, RganObjective, SganObjective
from derain_cli.training.recipe import Loss


def flat(value, side=12):
    return torch.full((1, 3, side, side), float(value))


def test_rmse_averages_roots_over_samples():
    outputs = torch.cat([flat(0.1), flat(0.3)])
    assert rmse(outputs, outputs * 0).item() == pytest.approx(0.2, abs=1e-4)


def test_f_measure_counts_masks():
    picture, target, output = flat(1, 10), flat(1, 10), flat(1, 10)
    target[:, :, 0:4] = 0  # 40 pixels of snow
    output[:, :, 2:5] = 0  # 30 removed, 20 of them rightly
    assert f_measure_loss(picture, output, target, 0.04).item() == pytest.approx(1 - 41 / 71, abs=1e-4)
    assert f_measure_loss(picture, target, target, 0.04).item() == pytest.approx(0, abs=1e-4)
    assert f_measure_loss(picture, picture, picture, 0.04).item() == 0


def test_f_measure_pushes_a_timid_output_to_remove_more():
    output = flat(0.98).requires_grad_()
    f_measure_loss(flat(1), output, flat(0.5), 0.04).backward()
    assert (output.grad > 0).all()


def test_gradient_loss_weights_the_vertical():
    ramp = flat(0) + 0.03 * torch.arange(12) + 0.08 * torch.arange(12)[:, None]
    assert gradient_loss(ramp, flat(0.5), alpha=0.25).item() == pytest.approx(0.05, abs=1e-5)


def test_adversarial_loss_is_cross_entropy():
    three_to_one = flat(math.log(3))
    assert adversarial_loss(three_to_one, real=True).item() == pytest.approx(-math.log(0.75))
    assert adversarial_loss(three_to_one, real=False).item() == pytest.approx(-math.log(0.25))


def undecided(objective):
    objective.discriminator.layers[-1].weight.data.zero_()
    return objective


def test_sgan_objective_adds_its_terms():
    objective = undecided(SganObjective(Loss(pixel=0, adversarial=2, l1=10, f_measure=3)))
    loss, critic_loss = objective(lambda picture, guide: picture, flat(1), flat(0.5), full=True)
    assert loss.item() == pytest.approx(2 * math.log(2) + 10 * 0.5 + 3 * (1 - 1 / 145))
    assert critic_loss.item() == pytest.approx(math.log(2))


def test_rgan_objective_puts_ssim_on_the_second_generator():
    objective = undecided(RganObjective(Loss(pixel=0, adversarial=1, l1=10, ssim=4, gradient=7)))
    network = SimpleNamespace(estimates=lambda *_: [flat(0.9), flat(0.6)])
    loss, _ = objective(network, flat(1), flat(0.5), full=True)
    similarity = (2 * 0.6 * 0.5 + 1e-4) / (0.6**2 + 0.5**2 + 1e-4)
    assert loss.item() == pytest.approx(2 * math.log(2) + 10 * (0.4 + 0.1) + 4 * (1 - similarity), abs=1e-3)


def test_a_lone_generator_gets_both_the_gradient_loss_and_ssim():
    ramp = flat(0.2) + 0.02 * torch.arange(12)[:, None]
    network = SimpleNamespace(estimates=lambda *_: [ramp])

    def loss(**weights):
        return RganObjective(Loss(pixel=0, adversarial=0, l1=0, **weights))(network, ramp, flat(0.5), True)[0].item()

    assert loss(gradient=1, ssim=0) == pytest.approx(
        0.02 * math.sqrt(2), abs=1e-5
    )  # by default the vertical counts more
    assert loss(gradient=0, ssim=1) > 0.5


def test_feature_loss_is_relative_to_each_layers_size():
    assert feature_loss([flat(3), flat(150)], [flat(2), flat(100)]).item() == pytest.approx(0.5)


@pytest.mark.parametrize(("discriminator", "sees_texture"), [("pixel", False), ("patch", True)])
def test_only_the_patch_discriminator_tells_stripes_from_the_same_pixels_sorted(discriminator, sees_texture):
    torch.manual_seed(0)
    stripes = flat(0.5, 16) + 0.02 * (torch.arange(16) % 2)
    smooth, objective = stripes.sort().values, SganObjective(Loss(discriminator=discriminator))
    adam = torch.optim.Adam(objective.discriminator.parameters(), 1e-3)
    for _ in range(20):
        adam.zero_grad()
        (loss := objective.discriminator_loss(flat(1, 16), [smooth], stripes)).backward()
        adam.step()
    assert loss < 0.1 if sees_texture else loss > math.log(2) - 1e-4


def test_feature_matching_draws_a_smear_towards_the_targets_texture():
    torch.manual_seed(0)
    objective = SganObjective(Loss(discriminator="patch", adversarial=0, l1=0, feature_matching=1))
    grain = 0.01 * torch.randn(1, 3, 16, 16)
    losses = [objective.base_loss(flat(1, 16), 0.5 + share * grain, 0.5 + grain).item() for share in (0, 0.5, 1)]
    assert losses[0] > losses[1] > losses[2] == 0


def test_rcdnet_objective_weights_its_stages():
    stages = [Stage(flat(1)), Stage(flat(2), flat(3)), Stage(flat(4), flat(5)), Stage(flat(6))]
    loss, _ = RcdNetObjective(Loss(pixel=1))(SimpleNamespace(stages=lambda _: stages), flat(1), flat(0), full=False)
    assert loss.item() == pytest.approx(0.1 * (1 + 4 + 16) + 0.1 * 2**2 + 4**2 + 6**2)
