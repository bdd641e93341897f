"""Builds the frames that bring a worker, or the template, up to date."""

from typing import Any, List, Optional, Sequence, Tuple

from .. import wire
from .job import Job
from .link import Link

# What a worker may have used beyond the needs of its job before it is replaced. Even what it inherited
# becomes its own memory once touched.
_SPARE_BYTES = 8 << 20

Stock = Tuple[bool, List[Tuple[Any, bytes]]]  # whether to forget the rest first, and the pickles to add


class Shipper:
    """Once a pickle has gone to a second worker, the template unpickles it for all that it will fork."""

    def __init__(self) -> None:
        self._generation = -1
        self._for_template: List[Any] = []

    def job_frame(self, job: Job, link: Link) -> bytes:
        if job.generation != self._generation:
            self._generation, self._for_template = job.generation, []
        forget, lacked = _is_outdated(link, job.generation), _lacked(job.pickles, link)
        # Small pickles are worth the template's while only if workers are being used once.
        stock = self._send(lacked, small_too=link.isolation is None)
        settings = _new_settings(job.settings, link)
        frame = settings, (forget, stock, job.queued.version), job.blob, job.terms, _is_spent(link, job.pickles)
        return wire.frame(wire.JOB, wire.dumps(frame))

    def pulled_frame(self, answers: Any, pickles: Sequence[Any], link: Link) -> bytes:
        return wire.frame(wire.PULLED, wire.dumps((answers, self._send(_lacked(pickles, link)))))

    def take_for_template(self, template: Optional[Link]) -> Stock:
        pickles, self._for_template = self._for_template, []
        if template is None or not pickles:
            return False, []
        forget = _is_outdated(template, self._generation)
        return forget, [(pickled.key, pickled.blob) for pickled in _lacked(pickles, template)]

    def _send(self, pickles: Sequence[Any], small_too: bool = False) -> List[Tuple[Any, bytes]]:
        for pickled in pickles:
            if pickled.was_sent and (small_too or pickled.is_large):
                self._for_template.append(pickled)
            pickled.was_sent = True
        return [(pickled.key, pickled.blob) for pickled in pickles]


def template_frame(settings: Tuple[Any, ...], preloads: Sequence[Any], stock: Stock, link: Link) -> bytes:
    holdings = link.generation, link.held
    return wire.frame(wire.SETTINGS, wire.dumps((_new_settings(settings, link), preloads, stock, holdings)))


def _is_outdated(link: Link, generation: int) -> bool:
    """If so, it must be told to forget all that it holds."""
    if link.generation == generation:
        return False
    link.generation, link.held = generation, {}
    return True


def _lacked(pickles: Sequence[Any], link: Link) -> List[Any]:
    """Those that the other end does not hold. From now on it counts as holding them."""
    held = link.held
    lacked = []
    for pickled in pickles:
        if held.get(pickled.key) != pickled.serial:
            held[pickled.key] = pickled.serial
            lacked.append(pickled)
    return lacked


def _is_spent(link: Link, pickles: Sequence[Any]) -> bool:
    needs = {pickled.serial: len(pickled.blob) for pickled in pickles if pickled.is_large}
    link.used.update(needs)
    return sum(link.used.values()) > _SPARE_BYTES + 2 * sum(needs.values())


def _new_settings(settings: Tuple[Any, ...], link: Link) -> List[Tuple[Any, int, bytes]]:
    if settings is link.settings:
        return []
    held, link.settings, link.serials = set(link.serials), settings, [pickled.serial for pickled in settings]
    return [(pickled.key, pickled.serial, pickled.blob) for pickled in settings if pickled.serial not in held]
