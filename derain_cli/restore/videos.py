"""Restoring a video, to another video or to a folder of its frames."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from derain_cli.media.atomic import atomic_folder, write_bytes
from derain_cli.media.clips import with_results
from derain_cli.media.files import IMAGE_FORMATS
from derain_cli.media.guard import Output
from derain_cli.media.metadata import unusual_cicp
from derain_cli.media.picture import Picture
from derain_cli.media.video_frames import SIDEWAYS, Frame
from derain_cli.media.video_pipes import ReaderGone, read_pipe
from derain_cli.media.video_reader import VideoReader
from derain_cli.media.video_source import VideoSource
from derain_cli.media.video_writer import VideoWriter, write_video
from derain_cli.motion.shots import THUMBNAIL_SIDE
from derain_cli.parallel import map_ahead
from derain_cli.restore.comparison import write_comparison
from derain_cli.restore.copying import DoesNotFit, copy_video, obstacle_to_copying
from derain_cli.restore.detection import Verdict
from derain_cli.restore.in_time import Judged
from derain_cli.restore.jobs import Job
from derain_cli.restore.naming import frame_name
from derain_cli.restore.outcome import Outcome, mean_change
from derain_cli.restore.pace import Pace
from derain_cli.restore.photos import encode_as
from derain_cli.restore.shot_verdicts import Findings
from derain_cli.restore.treatment import Treatment

if TYPE_CHECKING:
    from derain_cli.restore.reviewing import Review

JudgedFrames = Iterator[tuple[Frame, Verdict | None]]

LEAST_DEEP_BITS = 10  # that AVIF and HEIC hold
CHROMA_REACH = 8  # pixels that a change of colour spreads when chroma is halved, and enlarged again by a player


class FrameFolder:
    """Writes each frame as an upright photo."""

    def __init__(self, folder: Output, video: VideoSource, suffix: str, quality: int | None) -> None:
        self.folder, self.video, self.suffix, self.quality = folder, video, suffix, quality
        self.notes = video.picture_notes()
        if video.pixel_aspect not in (None, 1):
            self.notes.append("its pixels are not square, so the frames look stretched")

    def write(self, frame: Frame, before: np.ndarray, after: np.ndarray) -> None:
        source, output = frame.decoded, self.folder / frame_name(frame.index, self.suffix)
        picture = Picture(
            after,
            cicp=unusual_cicp(source.color_primaries, source.color_trc),
            lossless=self.video.is_lossless,
            bits=max(source.format.components[0].bits, LEAST_DEEP_BITS),
        )
        data, notes = encode_as(output.path, picture, IMAGE_FORMATS[self.suffix], self.quality)
        write_bytes(output, data)
        self.notes += [note for note in notes if note not in self.notes]


@contextmanager
def _open(job: Job) -> Iterator[VideoSource]:
    if job.route.stdin:
        with read_pipe(job.route.stdin, job.start, job.duration) as video:
            yield video
    else:
        yield VideoReader(job.route.source, job.start, job.duration)


@contextmanager
def _writer(job: Job, video: VideoSource) -> Iterator[VideoWriter | FrameFolder]:
    if job.output and job.route.frame_suffix:
        with atomic_folder(job.output) as draft:
            yield FrameFolder(draft, video, job.route.frame_suffix, job.quality)
    else:
        with write_video(job.output, video, job.quality, not (job.quality and job.route.is_piped)) as writer:
            yield writer


def _fitted_to(video: VideoSource, treatment: Treatment, job: Job) -> Treatment:
    if not treatment.mask:
        return treatment
    first = video.first_frame
    spreads = video.is_lossless and not job.route.frame_suffix and first.format.chroma_width(4) < 4
    mask = replace(treatment.mask, pixel_aspect=float(video.upright_pixel_aspect or 1), margin=CHROMA_REACH * spreads)
    mask.fitted(*((first.width, first.height) if video.orientation in SIDEWAYS else (first.height, first.width)))
    return replace(treatment, mask=mask)


class _Restoration:
    def __init__(self, video: VideoSource, treatment: Treatment, job: Job, outcome: Outcome, pace: Pace) -> None:
        self.video, self.job, self.outcome, self.pace = video, job, outcome, pace
        self.treatment = _fitted_to(video, treatment, job)
        self.clear: Verdict | None = None  # on the frames that were read and left alone
        self.most_changed: tuple[float, np.ndarray, np.ndarray, int] | None = None

    def run(self) -> None:
        findings = Findings()
        judged = findings.noted(
            self.treatment.judged(self.video.frames(), Frame.rgb, lambda frame: frame.thumbnail(THUMBNAIL_SIDE))
        )
        obstacle = obstacle_to_copying(self.job, self.video)
        if self.job.dry_run:
            needs_work = False
            for _, verdict in judged:
                needs_work |= not self.treatment.leaves_alone(verdict)
                self._count_frame()
            if not (obstacle or needs_work):
                self._name_the_copy()
        elif rest := judged if obstacle else self._unless_clear(judged):
            self._restore(rest)
        else:
            try:
                self._copy()
            except DoesNotFit:
                obstacle = "its new container cannot take its picture as it is"
                self.pace.restart()
                self._restore((frame, self.clear) for frame in self.video.frames())
        if obstacle and findings.kind == "none" and not (self.job.dry_run or self.job.route.frame_suffix):
            self.outcome.notes.append(f"has no weather, but is encoded again because {obstacle}")
        for earlier in self.job.taken:
            if earlier.path != self.outcome.output:
                self.outcome.notes.append(f"becomes {self.outcome.output}, so the older {earlier.path} stays")
        self.outcome.record(findings, self.treatment.lineup.kind)

    def _unless_clear(self, judged: JudgedFrames) -> JudgedFrames | None:
        """The same frames, or None if all are to be left alone. Only those before the first weather are read twice."""
        for count, (frame, verdict) in enumerate(judged):
            if not self.treatment.leaves_alone(verdict):
                self.pace.restart()
                lead = ((early, self.clear) for early in islice(self.video.frames(), count))
                return chain(lead, [(frame, verdict)], judged)
            self.clear = verdict
            self._count_frame()
        return None

    def _name_the_copy(self) -> None:
        self.outcome.output = self.job.route.copy or self.outcome.output

    def _copy(self) -> None:
        assert isinstance(self.video, VideoReader)
        self._name_the_copy()
        self.outcome.notes, self.outcome.changed = list(copy_video(self.job, self.video)), 0.0
        if self.job.compare:
            with write_comparison(self.job.compare, self.video) as comparison:
                for frame in self.video.frames():
                    comparison.write(rgb := frame.rgb(), rgb, frame)

    def _restore(self, judged: JudgedFrames) -> None:
        job, video, total = self.job, self.video, 0.0
        with ExitStack() as cleanup:
            comparison = cleanup.enter_context(write_comparison(job.compare, video)) if job.compare else None
            with suppress(ReaderGone), _writer(job, video) as writer:

                def write(item: tuple[tuple[Frame, Judged], np.ndarray]) -> float:
                    (frame, (before, _)), after = item
                    if comparison:
                        comparison.write(before, after, frame)
                    writer.write(frame, before, after)
                    change = mean_change(before, after)
                    if self.most_changed is None or change > self.most_changed[0]:
                        self.most_changed = change, before, after, frame.index
                    return change

                self.outcome.notes = writer.notes
                decoded = ((frame, (frame.rgb(video.deep), verdict)) for frame, verdict in judged)
                restored = with_results(lambda items: self.treatment.clip(pair for _, pair in items), decoded)
                written = map_ahead(write, restored, workers=1)
                with closing(written):  # so that no frame is being written when its file closes
                    for change in written:
                        total += change
                        self._count_frame()
        self.outcome.changed = total / max(self.pace.frames, 1)

    def _count_frame(self) -> None:
        self.pace.count_frame((self.pace.frames + 1) / self.video.frame_count if self.video.frame_count else None)

    def show(self, review: "Review") -> None:
        if self.most_changed:
            review.show(self.outcome, *self.most_changed[1:])
        else:
            first = Frame(0, 0, 0, self.video.first_frame, self.video.orientation).rgb()
            review.show(self.outcome, first, first)


def restore_video(treatment: Treatment, job: Job, outcome: Outcome, pace: Pace, review: "Review | None") -> None:
    with _open(job) as video:
        restoration = _Restoration(video, treatment, job, outcome, pace)
        restoration.run()
        if review:
            restoration.show(review)
