"""Builds the frames that bring a worker, or the template, up to date."""

from typing import Any, List, Optional, Sequence, Tuple

from .. import wire
from .job import Job
from .link import Link

# What a worker may have used beyond the needs of its job before it is replaced. Even what it inherited
# becomes its own memory once touched.
_SPARE_BYTES = 8 << 20

Stock = Tuple[bool, List[Tuple[Any, bytes]]]  # whether to forget the rest first, and the parcels to add


class Shipper:
    """Once a parcel has gone to a second worker, the template unpickles it for all that it will fork."""

    def __init__(self) -> None:
        self._generation = -1
        self._for_template: List[Any] = []

    def job_frame(self, job: Job, link: Link) -> bytes:
        if job.generation != self._generation:
            self._generation, self._for_template = job.generation, []
        forget, lacked = _is_outdated(link, job.generation), _lacked(job.parcels, link)
        # Small parcels are worth the template's while only if workers are being used once.
        stock = self._send(lacked, small_too=link.flavour is None)
        settings = _new_settings(job.settings, link)
        frame = settings, (forget, stock, job.moment.version), job.blob, job.terms, _is_spent(link, job.parcels)
        return wire.frame(wire.JOB, wire.dumps(frame))

    def pulled_frame(self, answers: Any, parcels: Sequence[Any], link: Link) -> bytes:
        return wire.frame(wire.PULLED, wire.dumps((answers, self._send(_lacked(parcels, link)))))

    def take_for_template(self, template: Optional[Link]) -> Stock:
        parcels, self._for_template = self._for_template, []
        if template is None or not parcels:
            return False, []
        forget = _is_outdated(template, self._generation)
        return forget, [(parcel.key, parcel.blob) for parcel in _lacked(parcels, template)]

    def _send(self, parcels: Sequence[Any], small_too: bool = False) -> List[Tuple[Any, bytes]]:
        for parcel in parcels:
            if parcel.was_sent and (small_too or parcel.is_large):
                self._for_template.append(parcel)
            parcel.was_sent = True
        return [(parcel.key, parcel.blob) for parcel in parcels]


def template_frame(settings: Tuple[Any, ...], preloads: Sequence[Any], stock: Stock, link: Link) -> bytes:
    holdings = link.generation, link.held
    return wire.frame(wire.SETTINGS, wire.dumps((_new_settings(settings, link), preloads, stock, holdings)))


def _is_outdated(link: Link, generation: int) -> bool:
    """If so, it must be told to forget all that it holds."""
    if link.generation == generation:
        return False
    link.generation, link.held = generation, {}
    return True


def _lacked(parcels: Sequence[Any], link: Link) -> List[Any]:
    """Those that the other end does not hold. From now on it counts as holding them."""
    held = link.held
    lacked = []
    for parcel in parcels:
        if held.get(parcel.key) != parcel.serial:
            held[parcel.key] = parcel.serial
            lacked.append(parcel)
    return lacked


def _is_spent(link: Link, parcels: Sequence[Any]) -> bool:
    needs = {parcel.serial: len(parcel.blob) for parcel in parcels if parcel.is_large}
    link.used.update(needs)
    return sum(link.used.values()) > _SPARE_BYTES + 2 * sum(needs.values())


def _new_settings(settings: Tuple[Any, ...], link: Link) -> List[Tuple[Any, int, bytes]]:
    if settings is link.settings:
        return []
    held, link.settings, link.serials = set(link.serials), settings, [parcel.serial for parcel in settings]
    return [(parcel.key, parcel.serial, parcel.blob) for parcel in settings if parcel.serial not in held]
