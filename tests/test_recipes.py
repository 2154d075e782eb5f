import pytest

from derain_cli.errors import UsageError
from derain_cli.models.registry import REGISTRY, WEIGHTS_FOLDER
from derain_cli.networks.weights import load_model
from derain_cli.training.recipe import Recipe, load_recipe


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stepz = 3", "stepz: unknown setting"),
        ("steps = true", "steps"),
        ("[loss]\nl1 = -1", "loss.l1"),
        ("[loss]\nl1 = nan", "loss.l1"),
        ("[network]\nstages = 3", "sgan has no setting network.stages"),
        ("[network]\nwidths = [6, 8, 8]", "multiples of 4"),
        ("[network]\ninception_blocks = '3'", "network.inception_blocks"),
        ("[data]\nclips = ['a']", "sgan has no use for --clips"),
        ("steps = 3\nminutes = 1", "not both"),
        ("model = 'rgan'", "recipe for rgan"),
        ("[data]\nreuse = 0", "data.reuse"),
        ("[data]\nset_aside_every = 1", "data.set_aside_every"),
        ("[optimiser]\nbetas = [0.9, 1]", "optimiser.betas"),
        ("[optimiser]\nbetas = [0.9]", "optimiser.betas"),
        ("[synthesis]\nversion = 1", "draws version 2, not 1; drop synthesis.version"),
        ("[synthesis]\nlamps = 1.5", "synthesis.lamps"),
        ("[network]\nwidths = [8]\ndepths = [1]\nguided = true", "two or more"),
        ("data = 3", "data"),
        ("steps = ", "not valid TOML"),
    ],
)
def test_bad_recipes_name_the_cause(tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        load_recipe(tmp_path / "r.toml", model="sgan", data={"clean": ["photos"]})


def test_flags_override_a_recipe_saved_on_windows(tmp_path):
    path = tmp_path / "r.toml"
    path.write_bytes("\ufeffsteps = 5\r\n[data]\r\nclean = ['C:\\Fotos ❄']\r\nbatch = 3\r\n".encode())
    recipe = load_recipe(path, model="sgan", minutes=2.0, data={"patch": 32, "batch": None})
    assert (recipe.steps, recipe.minutes, recipe.data.patch, recipe.data.batch) == (None, 2, 32, 3)
    path.write_text(recipe.to_toml(), encoding="utf-8")
    assert load_recipe(path) == recipe


@pytest.mark.parametrize("name", REGISTRY)
def test_shipped_recipes_are_those_that_made_the_weights(name):
    recipe = load_recipe(WEIGHTS_FOLDER / f"{name}.toml")
    # The model card says which started from earlier weights; the recipes themselves start from nothing.
    assert recipe == Recipe.model_validate(load_model(name).training["recipe"] | {"init": None})
