"""Builds the frames that bring a worker, or the template, up to date."""

from typing import Any, List, Optional, Sequence, Set, Tuple

from .. import wire
from .job import Job
from .link import Link

# What a worker may hold beyond the needs of its job before it is told to start afresh.
_SPARE_BYTES = 32 << 20

Stock = Tuple[bool, List[Tuple[Any, bytes]]]  # whether to forget the rest first, and the parcels to add


class CommonParcels:
    """What more than one worker has needed. The template unpickles these once, for all that it forks."""

    def __init__(self) -> None:
        self._generation = -1
        self._has_news = False
        self._last_needs: Set[int] = set()
        self._needed: Sequence[Any] = ()
        self._pulled_once: Set[int] = set()
        self._pulled_again: List[Any] = []

    def note_first_job(self, job: Job) -> None:
        """Only what two jobs in a row need, which leaves out each host's own values."""
        if job.generation != self._generation:
            self._generation, self._pulled_once = job.generation, set()
        self._needed = [parcel for parcel in job.parcels if parcel.serial in self._last_needs]
        self._last_needs = {parcel.serial for parcel in job.parcels}
        self._has_news = True

    def note_pull(self, parcel: Any) -> None:
        if parcel.serial in self._pulled_once:
            self._pulled_again.append(parcel)
            self._has_news = True
        self._pulled_once.add(parcel.serial)

    def take(self, template: Optional[Link]) -> Stock:
        has_news, pulled = self._has_news, self._pulled_again
        self._has_news, self._pulled_again = False, []
        if template is None or not has_news:
            return False, []
        forget, needed = _stock(self._needed, self._generation, template)
        return forget, needed + _contents(_lacked(pulled, template))


def job_frame(job: Job, link: Link) -> bytes:
    stock = _stock(job.parcels, job.generation, link)
    settings = _new_settings(job.settings, link)
    return wire.frame(wire.JOB, wire.dumps((settings, (*stock, job.moment.epoch.number), job.blob)))


def pulled_frame(answers: Any, parcels: Sequence[Any], link: Link, common: CommonParcels) -> bytes:
    # These do not count against the spare bytes, or a task that reads all of `hostvars` would always start afresh.
    lacked = _lacked(parcels, link)
    for parcel in lacked:
        common.note_pull(parcel)
    return wire.frame(wire.PULLED, wire.dumps((answers, _contents(lacked))))


def template_frame(settings: Tuple[Any, ...], preloads: Sequence[Any], stock: Stock, link: Link) -> bytes:
    holdings = link.generation, link.held, link.held_bytes
    return wire.frame(wire.SETTINGS, wire.dumps((_new_settings(settings, link), preloads, stock, holdings)))


def _stock(parcels: Sequence[Any], generation: int, link: Link) -> Stock:
    forget = link.generation != generation
    if link.held_bytes > _SPARE_BYTES and not forget:
        forget = link.held_bytes > _SPARE_BYTES + 2 * sum(len(parcel.blob) for parcel in parcels)
    if forget:
        link.generation, link.held, link.held_bytes = generation, {}, 0
    contents = _contents(_lacked(parcels, link))
    link.held_bytes += sum(len(blob) for _, blob in contents)
    return forget, contents


def _lacked(parcels: Sequence[Any], link: Link) -> List[Any]:
    """Those that the other end does not hold. From now on it counts as holding them."""
    held = link.held
    lacked = []
    for parcel in parcels:
        if held.get(parcel.key) != parcel.serial:
            held[parcel.key] = parcel.serial
            lacked.append(parcel)
    return lacked


def _contents(parcels: Sequence[Any]) -> List[Tuple[Any, bytes]]:
    return [(parcel.key, parcel.blob) for parcel in parcels]


def _new_settings(settings: Tuple[Any, ...], link: Link) -> List[Tuple[Any, int, bytes]]:
    if settings is link.settings:
        return []
    held, link.settings, link.serials = set(link.serials), settings, [parcel.serial for parcel in settings]
    return [(parcel.key, parcel.serial, parcel.blob) for parcel in settings if parcel.serial not in held]
