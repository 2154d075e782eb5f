"""What a picture track holds besides its pixels and times, in the words of the note that says it is dropped."""

import av
from av.stream import Disposition

HDR10 = "HDR10 mastering metadata is dropped"
DYNAMIC_HDR = "dynamic HDR metadata (Dolby Vision, HDR10+) is dropped"
STEREO = "the tag that marks it as 3D is dropped"
ALPHA = "the alpha channel is dropped"
SECOND_VIEW = "the second view of a spatial video is dropped"
SIDE_DATA = {
    **dict.fromkeys(["MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"], HDR10),
    **dict.fromkeys(["DOVI_RPU_BUFFER", "DOVI_METADATA", "DYNAMIC_HDR_PLUS", "DYNAMIC_HDR_VIVID"], DYNAMIC_HDR),
    "A53_CC": "closed captions are dropped",
    "STEREO3D": STEREO,
    "SPHERICAL": "the tag that marks it as 360° is dropped",
    "ICC_PROFILE": "the ICC profile is dropped",
    "S12M_TIMECODE": "the frames' timecode is dropped",
    "VIEW_ID": SECOND_VIEW,
    "EXIF": "the frames' EXIF is dropped",
}
# Kept, already applied to the pixels, or only about how the source was encoded.
NO_LOSS = {"DISPLAYMATRIX", "PANSCAN", "AFD", "GOP_TIMECODE", "SEI_UNREGISTERED", "FILM_GRAIN_PARAMS"}


def losses_of_track(track: av.VideoStream) -> list[str]:
    """FFmpeg's decoders pass over these layers."""
    tags = {key.lower(): value for key, value in track.metadata.items()}
    layers = {ALPHA: tags.get("alpha_mode") == "1", SECOND_VIEW: track.disposition & Disposition.multilayer}
    return [note for note, applies in layers.items() if applies]


def losses_of_frame(frame: av.VideoFrame) -> list[str]:
    kinds = [kind.name for kind in frame.side_data if kind.name not in NO_LOSS]
    pixels = {
        ALPHA: any(component.is_alpha for component in frame.format.components),
        "interlaced frames are written as progressive": frame.interlaced_frame,
    }
    return [
        *(note for note, applies in pixels.items() if applies),
        *(SIDE_DATA.get(kind, f"its {kind.lower().replace('_', ' ')} data is dropped") for kind in kinds),
    ]
