from derain_cli.cli.options import Json
from derain_cli.cli.output import print_json, print_table
from derain_cli.models.registry import DEFAULT_DETECTOR, DEFAULT_MODELS, DEFAULT_VIDEO_MODEL, REGISTRY


def models(json: Json = False) -> None:
    """List the models that --model and train accept."""
    lines = [["name", "kind", "sizes", "about"]]
    for entry in REGISTRY.values():
        default = entry.name in (*DEFAULT_MODELS.values(), DEFAULT_VIDEO_MODEL, DEFAULT_DETECTOR)
        lines.append([entry.name, entry.kind + " (default)" * default, ", ".join(entry.sizes), entry.summary])
        if json:
            sizes, weights = list(entry.sizes), entry.shipped_weights
            print_json({"name": entry.name, "kind": entry.kind, "default": default, "sizes": sizes, "weights": weights})
    if not json:
        print_table(lines)
