"""How often the synthesis draws each thing. A recipe's `[synthesis]` table sets these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]


class Shares(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)

    version: Literal[2] = 2  # raise it whenever the same seed would draw other pictures

    # Of the falls.
    sideways_snow: Share = 0.15
    frozen_drops: Share = 0.12
    backlit_snow: Share = 0.04  # of a photo model's patches
    transplants: Share = 0.6  # of a photo model's real pairs, whose difference is laid over another scene
    close_ups: Share = 0.2  # of a photo model's patches: enlarged, as in a photo of many megapixels

    # Of the scenes, with weather or without.
    clip_backgrounds: Share = 0.12  # of a photo model's: a weather clip's median, not a photo
    bare_trees: Share = 0.06
    slats: Share = 0.045
    trunks: Share = 0.035
    stalks: Share = 0.02
    awns: Share = 0.015
    spots: Share = 0.015
    snow_caps: Share = 0.05
    markings: Share = 0.025
    glints: Share = 0.08
    lamps: Share = 0.06
    sky_gaps: Share = 0.07
    defocused_sky_gaps: Share = 0.02
    laden_twigs: Share = 0.02
    lettering: Share = 0.06
    vivid_paint: Share = 0.06


USUAL = Shares()
