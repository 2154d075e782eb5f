#!/bin/sh
# Remake one shipped file under runs/. Run it in a folder that holds data/, as MODEL_CARD.md describes.
# Usage: retrain.sh sgan|rgan|rcdnet|temporal|detector|niqe [options for weatherfix train]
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

resume=
[ ! -f "runs/$name/checkpoint.ckpt" ] || resume=--resume
exec weatherfix train "$name" --recipe "$(dirname "$0")/$name.toml" --out "runs/$name" $resume "$@"
