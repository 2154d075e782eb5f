"""Making footage of a still photo, and adding the things that move in it and must stay. Float32 RGB in 0..1."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from derain_cli.media.pixels import resize
from derain_cli.weather.falling import Film
from derain_cli.weather.fields import blend, log_uniform, smooth_noise

Camera = Callable[[np.ndarray, int], np.ndarray]  # what it sees of a picture at a time
Mover = Callable[[np.ndarray, int], None]  # paints itself into a frame


def moving_camera(side: int, now: int, rng: Generator, fastest: float = 30) -> Camera:
    """A pan, shake, roll, zoom and parallax, any of which may be absent. At `now` it looks at the picture's middle."""

    def sometimes(chance: float, least: float, most: float, shape: tuple[int, ...] = ()) -> np.ndarray:
        return (rng.random() < chance) * log_uniform(rng, least, most) * rng.standard_normal(shape)

    pan, shake = sometimes(0.8, 0.2, fastest / 2, (2,)) * [1, 0.5], sometimes(0.5, 0.2, fastest / 6, (3, 2))
    roll, zoom = sometimes(0.4, 0.001, fastest / 2000), sometimes(0.4, 0.001, fastest / 1500)
    tremors, phases = rng.uniform(0.2, 2.5, (3, 1)), rng.uniform(0, 7, (3, 2))
    pixels = np.indices((side, side), np.float32)[::-1].transpose(1, 2, 0) - np.float32((side - 1) / 2)
    depth = smooth_noise(pixels, log_uniform(rng, 60, 250), rng)
    parallax = (depth[..., None] * sometimes(0.5, 0.1, fastest / 12, (2,))).astype(np.float32)

    def look(picture: np.ndarray, time: int) -> np.ndarray:
        since = time - now
        matrix = cv2.getRotationMatrix2D((0, 0), float(np.degrees(roll * since)), float(np.exp(zoom * since)))
        middle = (np.array(picture.shape[1::-1]) - 1) / 2
        matrix[:, 2] = middle + pan * since + (shake * np.sin(tremors * since + phases)).sum(axis=0)
        places = cv2.scaleAdd(parallax, since, cv2.transform(pixels, matrix))
        return cv2.remap(picture, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)

    return look


def _travelling(look: np.ndarray, cover: np.ndarray, side: int, now: int, rng: Generator, fastest: float) -> Mover:
    """A cut-out that is in view at `now`, and turns and stretches on its way."""
    heading, speed = rng.uniform(0, 7), log_uniform(rng, 0.7, fastest)
    start, velocity = rng.uniform(0.15, 0.85, 2) * side, speed * np.array([np.cos(heading), np.sin(heading)])
    tilt, spin = rng.normal(0, 20), rng.normal(0, 6) * (rng.random() < 0.4)
    flap, beat = rng.uniform(0, 0.3) * (rng.random() < 0.3), rng.uniform(0.3, 2)
    sprite, middle = np.dstack([look, cover]).astype(np.float32), (np.array(cover.shape[::-1]) - 1) / 2
    reach = int(0.75 * max(cover.shape)) + 2

    def paint(frame: np.ndarray, time: int) -> None:
        since = time - now
        place = start + velocity * since
        (left, top), (right, bottom) = ((place + sign * reach).astype(int).clip(0, side) for sign in (-1, 1))
        if left < right and top < bottom:
            matrix = cv2.getRotationMatrix2D((0, 0), tilt + spin * since, 1).astype(float)
            matrix[:, 1] *= 1 + flap * np.sin(beat * since)
            matrix[:, 2] = place - (left, top) - matrix[:, :2] @ middle
            seen = cv2.warpAffine(sprite, matrix, (right - left, bottom - top))
            box = frame[top:bottom, left:right]
            box[:] = blend(box, seen[..., :3], np.ascontiguousarray(seen[..., 3]))

    return paint


def _distances(radius: float) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.arange(-int(radius) - 3, int(radius) + 4, dtype=np.float32)
    return offsets[None, :], offsets[:, None]


def _body(photo: np.ndarray, side: int, now: int, rng: Generator) -> Mover:
    """A piece of another photo, as people and cars are."""
    x, y = _distances(radius := log_uniform(rng, 6, 70))
    outline = np.hypot(x * log_uniform(rng, 1, 3), y) / radius
    outline = outline * np.exp(0.25 * np.abs(smooth_noise(outline, radius / 2, rng)))
    cover = ((1 - outline) * radius / log_uniform(rng, 1, 4)).clip(0, 1)
    return _travelling(resize(photo, *cover.shape).clip(0, 1), cover, side, now, rng, 25)


def _bird(photo: np.ndarray, side: int, now: int, rng: Generator) -> Mover:
    """Small, fast, and dark or strongly coloured."""
    x, y = _distances(radius := log_uniform(rng, 2.5, 14))
    roundness = rng.choice([1, 2, 2, 8])
    outline = (np.abs(x) ** roundness + np.abs(y * log_uniform(rng, 1, 3)) ** roundness) ** (1 / roundness)
    cover = ((radius - outline) / log_uniform(rng, 1, 2.5) + 0.5).clip(0, 1)
    colour = rng.uniform(0, 0.28) + rng.normal(0, 0.02, 3)
    if rng.random() < 0.3:
        colour = rng.permutation([rng.uniform(0.6, 1), rng.random(), rng.uniform(0, 0.3)])
    return _travelling(np.broadcast_to(colour.clip(0, 1), (*cover.shape, 3)), cover, side, now, rng, 35)


def _ball(photo: np.ndarray, side: int, now: int, rng: Generator) -> Mover:
    """As pale as a flake. But a flake that large is near the lens, so neither sharp nor opaque."""
    x, y = _distances(radius := log_uniform(rng, 3.5, 18))
    cover = ((radius - np.hypot(x, y)) / log_uniform(rng, 0.3, 1.4) + 0.5).clip(0, 1)
    shade = 1 - (rng.random() < 0.5) * rng.uniform(0, 0.2) * (1 + (y + x * rng.normal(0, 0.5)) / radius)
    colour = rng.uniform(0.75, 1) - np.abs(rng.normal(0, 0.1, 3)) * [0.3, 0.5, 1.5] * (rng.random() < 0.6)
    return _travelling((shade[..., None] * colour).clip(0, 1), cover, side, now, rng, 30)


def _lamp(photo: np.ndarray, side: int, now: int, rng: Generator) -> Mover:
    """A headlight or street lamp: a burnt-out core in a coloured glow."""
    core = log_uniform(rng, 1, 8)
    x, y = _distances(5 * core)
    distance = np.hypot(x, y * log_uniform(rng, 1, 1.6)) / core
    glow = rng.uniform(0.15, 0.7) * np.exp(-distance / 1.5) * (1 - distance / 5).clip(0, 1) * 2
    burnt = ((1 - distance) * core / rng.uniform(1, 2) + 0.5).clip(0, 1)
    tint = np.array([[1, 0.8, 0.45], [1, 0.2, 0.15], [0.85, 0.92, 1], [1, 0.95, 0.85], [0.3, 1, 0.7]])[rng.integers(5)]
    return _travelling(tint + burnt[..., None] * (1 - tint), np.maximum(burnt, glow).clip(0, 1), side, now, rng, 20)


def _wire(photo: np.ndarray, side: int, now: int, rng: Generator) -> Mover:
    """Cables, spokes and poles, which unlike streaks are long and even."""
    cover = np.zeros((side, side), np.uint8)
    for _ in range(rng.integers(1, 5)):
        turn, through = rng.uniform(0, 7), rng.uniform(0.3, 0.7, 2) * side
        ends = [(through + sign * side * np.array([np.cos(turn), np.sin(turn)])).astype(int) for sign in (-1, 1)]
        cv2.line(cover, ends[0].tolist(), ends[1].tolist(), (255,), int(rng.integers(1, 3)), cv2.LINE_AA)
    look = np.broadcast_to((rng.random() ** 2 + rng.normal(0, 0.06, 3)).clip(0, 1), (side, side, 3))
    return _travelling(look, cover * rng.uniform(0.4, 1) / 255, side, now, rng, 12)


def _clock(photo: np.ndarray, side: int, now: int, rng: Generator) -> Mover:
    """A camera's stamp, whose digits change as abruptly as weather does."""
    font, scale, weight = int(rng.integers(4)), log_uniform(rng, 0.35, 1.4), int(rng.integers(1, 4))
    corner = int(rng.integers(-20, side // 3)), int(rng.integers(25, side))
    first, tick = int(rng.integers(10**6)), rng.choice([0.1, 0.3, 1, 1, 1, 4, 33, 40])
    ink = (rng.uniform(0.85, 1),) * 3 if rng.random() < 0.75 else tuple(rng.integers(2, size=3).tolist())
    boxed, edge = rng.random() < 0.3, cv2.LINE_AA if rng.random() < 0.6 else cv2.LINE_8

    def paint(frame: np.ndarray, time: int) -> None:
        digits = f"{first + int(time * tick):06d}"
        text, cover = f"{digits[-6:-4]}:{digits[-4:-2]}.{digits[-2:]}", np.zeros(frame.shape[:2], np.uint8)
        if boxed:
            (width, height), _ = cv2.getTextSize("00:00.00", font, scale, weight)
            frame[max(0, corner[1] - height - 4) : corner[1] + 5, max(0, corner[0] - 4) : corner[0] + width + 4] *= 0.1
        cv2.putText(cover, text, corner, font, scale, (255,), weight, edge)
        frame[:] = blend(frame, np.array(ink, np.float32), cover / np.float32(255))

    return paint


# How often each is in a scene, and the most that there are of it.
MOVERS = {_body: (0.4, 3), _bird: (0.25, 4), _ball: (0.13, 1), _lamp: (0.1, 5), _wire: (0.08, 1), _clock: (0.1, 1)}


def with_movers(film: Film, photo: Callable[[], np.ndarray], side: int, now: int, rng: Generator) -> Film:
    """`film`, `side` pixels square, with things that pass through it around the frame `now`."""
    makers = [
        make for make, (chance, most) in MOVERS.items() if rng.random() < chance for _ in range(rng.integers(most) + 1)
    ]
    texture = photo()
    movers = [make(texture, side, now, rng) for make in makers]
    exposure = log_uniform(rng, 0.12, 0.7) if _lamp in makers else 1  # lamps are lit at dusk
    drift = rng.normal(0, 0.004) * (rng.random() < 0.2)

    def frame(time: int) -> np.ndarray:
        picture = (film(time) * np.float32(exposure * np.exp(drift * (time - now)))).clip(0, 1)
        for paint in movers:
            paint(picture, time)
        return picture

    return frame
