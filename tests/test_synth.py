from pathlib import Path

import numpy as np
import pytest

from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.media.pairs import find_pairs


@pytest.mark.parametrize("kind", ["snow", "rain"])
def test_synth_depends_on_its_seed_alone(cli, photos, kind):
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        cli(f"synth --kind {kind} photos {out} --seed {seed}").assert_ok()
    a, b, c = (read_rgb(Path(out, "input/0.png")) for out in "abc")
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)


@pytest.mark.parametrize("kind", ["snow", "rain"])
def test_synth_keeps_the_veil_in_its_targets_and_no_marks(cli, monkeypatch, kind):
    opacity = np.full((48, 48), 0.3, np.float32)
    opacity[20:24, 20:24] = 1
    monkeypatch.setattr("derain_cli.weather.synth.draw_weather", lambda *_: opacity)
    write_rgb(Path("dark.png"), np.full((48, 48, 3), 20, np.uint8))
    cli(f"synth --kind {kind} dark.png pairs").assert_ok()
    seen, target = (picture.astype(int) for picture in find_pairs(Path("pairs"))[0].read())
    assert np.array_equal(seen[opacity < 1], target[opacity < 1]) and target.mean() > 30
    assert (seen - target)[opacity == 1].min() > 10


def test_overwrite_never_deletes_the_users_own_files(cli, photos):
    cli("synth --kind snow photos photos --overwrite").assert_refused(2, "is an input")
    cli("synth --kind snow photos/0.png . --overwrite").assert_refused(2, "is an input")
    cli("synth --kind snow photos pairs").assert_ok()
    cli("synth --kind snow photos/1.png pairs --overwrite").assert_ok()
    assert {path.name for path in Path("pairs").rglob("*")} == {"input", "target", "1.png", "manifest.json"}
    cli("synth --kind snow pairs/target pairs --overwrite").assert_refused(2, "is an input")
    cli("synth --kind snow pairs/target photos --overwrite").assert_refused(1, "would be lost")
    assert len(list(photos.iterdir())) == 3
