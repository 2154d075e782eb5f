#!/bin/sh
# Remake one shipped file under runs/. Run it in a folder that holds data/, as MODEL_CARD.md describes.
# Usage: retrain.sh sgan|rgan|rcdnet|temporal|niqe [options for weatherfix train]
# Run it again to go on after a stop.
set -eu
name=$1
shift

if [ "$name" = niqe ]; then
    mkdir -p runs
    exec python - <<'PYTHON'
from pathlib import Path

from derain_cli.evaluation.niqe import Niqe
from derain_cli.media.listing import list_photos
from derain_cli.media.images import read_rgb

Niqe.fit(map(read_rgb, list_photos(Path("data/clean/train")))).save(Path("runs/niqe.npz"))
PYTHON
fi

for kind in snow rain; do
    [ "$name" = temporal ] || [ -d "pairs/$kind" ] || weatherfix build-gt data/$kind/train/clips/*.mp4 --count 10 --out "pairs/$kind"
done
# Each run starts from the weights of the one before.
for run in "$name-first" "$name-second" "$name-third" "$name-fourth" "$name"; do
    recipe="$(dirname "$0")/$run.toml"
    [ "$run" = "$name" ] || [ -f "$recipe" ] || continue
    resume=
    [ ! -f "runs/$run/checkpoint.ckpt" ] || resume=--resume
    weatherfix train "$name" --recipe "$recipe" --out "runs/$run" $resume "$@"
done
