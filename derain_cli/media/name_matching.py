"""Which file goes with which.

A partner's name is its input's, less a tail that all inputs have, between labels that all partners have:
`im_1_s80` gives `im_1`, and `000` gives `000gt`. One such naming must serve a whole folder.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from derain_cli.errors import WeatherfixError
from derain_cli.media.clips import name_of

WORD = re.compile(r"\d+|[^\W\d_]+")  # names are cut only between words, so 1 is never the start of 10
NUMBER = re.compile(r"\d+")
INPUTS_ASKED, NAMINGS_TRIED = 16, 16


@dataclass(frozen=True)
class Naming:
    tail: str = ""  # a regular expression
    prefix: str = ""
    suffix: str = ""  # may repeat a group of the tail

    def partner_of(self, name: str) -> str | None:
        found = re.fullmatch(f"(.+?){self.tail}", name, re.DOTALL)
        return found and self.prefix + found[1] + found.expand(self.suffix)


# Tried first. They bend the rule: an input may lack the tail, or both names go on to a number.
USUAL_NAMINGS = [
    Naming(),
    Naming(prefix="no"),  # Rain100L: rain-001, norain-001
    Naming(r"(?:_\d+)?"),  # Rain1400: 901_3, 901
    Naming("(?:x2)?"),  # Rain200L: norain-1x2, norain-1
    Naming(r"-R-\d+", suffix="-C-000"),  # GT-RAIN
    Naming(r"-R-(\d+)", suffix=r"-C-\2"),  # the same, with a clean frame for each rainy one
]


def match_by_name(inputs: list[Path], partners: list[Path], role: str) -> list[Path]:
    """Each input's partner. A file left over on either side is an error."""
    names, named = by_name(inputs), by_name(partners)
    attempts = []
    for naming in chain(USUAL_NAMINGS, _suggested_namings(list(names), list(named))):
        wanted = [naming.partner_of(name) for name in names]
        if role != "target" and naming not in USUAL_NAMINGS and len(set(wanted)) < len(wanted):
            continue  # inputs may share a target, but each has a result of its own
        if set(wanted) == named.keys():
            return [named[name] for name in wanted if name]
        attempts.append(wanted)
    closest = max(attempts, key=lambda wanted: sum(name in named for name in wanted) + len(named.keys() & wanted))
    raise WeatherfixError(_misfit(dict(zip(inputs, closest, strict=True)), named, role))


def by_name(paths: list[Path], remedy: str = "remove or rename one") -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        if (first := named.setdefault(name_of(path), path)) != path:
            raise WeatherfixError(f"{path}: has the same name as {first}; {remedy}")
    return named


def _suggested_namings(names: list[str], partners: list[str]) -> Iterator[Naming]:
    """Those that fit the most of a few inputs."""
    asked = names[:: len(names) // INPUTS_ASKED + 1]
    votes = Counter(naming for name in asked for naming in _namings_of(name, partners))
    yield from (naming for naming, _ in votes.most_common(NAMINGS_TRIED))


def _namings_of(name: str, partners: list[str]) -> Iterator[Naming]:
    """Each way to make one of the partners' names from this one, those that keep most of it first."""
    for end in sorted(_word_ends(name), reverse=True):
        kept, tail = name[:end], name[end:]
        pattern = r"\d+".join(map(re.escape, NUMBER.split(tail)))
        for partner in (partner for partner in partners if kept in partner):
            prefix, _, suffix = partner.partition(kept)
            starts_well = not prefix[-1:].isalpha() or NUMBER.search(kept)  # derain-1 is rain-1's; scar is not car's
            ends_well = len(prefix + kept) in _word_ends(partner) and not _contradict(tail, suffix)
            if starts_well and ends_well and not NUMBER.search(prefix):
                yield Naming(pattern, prefix, suffix.replace("\\", r"\\"))


def _word_ends(name: str) -> set[int]:
    return {len(name), *(word.end() for word in WORD.finditer(name))}


def _contradict(tail: str, suffix: str) -> bool:
    """Whether both go on to a number that would then be ignored, as a_1 and a_2 do, or a_rain_1 and a_clean_2."""
    return bool(NUMBER.search(tail) and NUMBER.search(suffix))


def _misfit(wanted: dict[Path, str | None], named: dict[str, Path], role: str) -> str:
    for path, name in wanted.items():
        if name not in named:
            return f"{path}: has no {role}{f' named {name}.*' if name else ''}; add one or remove this file"
    spare = min(named.keys() - set(wanted.values()))
    for path, name in wanted.items():
        if name and any(_namings_of(name_of(path), [spare])):
            return f"{path}: its {role} could be {named[name]} or {named[spare]}; remove or rename one"
    return f"{named[spare]}: this {role} matches no input; add one or remove this file"
