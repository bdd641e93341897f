"""Builds the frames that bring a worker, or the template, up to date."""

from typing import Any, List, Sequence, Tuple

from .. import wire
from .job import Job
from .link import Link

# What a worker may hold beyond the needs of its job before it is told to start afresh.
_SPARE_BYTES = 32 << 20


def job_frame(job: Job, link: Link) -> bytes:
    forget = link.generation != job.generation
    if link.held_bytes > _SPARE_BYTES and not forget:
        forget = link.held_bytes > _SPARE_BYTES + 2 * sum(len(parcel.blob) for parcel in job.parcels)
    if forget:
        link.generation, link.held, link.held_bytes = job.generation, {}, 0
    held = link.held
    stock = []
    for parcel in job.parcels:
        if held.get(parcel.key) != parcel.serial:
            held[parcel.key] = parcel.serial
            link.held_bytes += len(parcel.blob)
            stock.append((parcel.key, parcel.blob))
    settings = _new_settings(job.settings, link)
    return wire.frame(wire.JOB, wire.dumps((settings, (forget, stock, job.moment.epoch.number), job.blob)))


def template_frame(settings: Tuple[Any, ...], preloads: Sequence[Any], link: Link) -> bytes:
    return wire.frame(wire.SETTINGS, wire.dumps((_new_settings(settings, link), preloads)))


def _new_settings(settings: Tuple[Any, ...], link: Link) -> List[Tuple[Any, int, bytes]]:
    if settings is link.settings:
        return []
    held, link.settings, link.serials = set(link.serials), settings, [parcel.serial for parcel in settings]
    return [(parcel.key, parcel.serial, parcel.blob) for parcel in settings if parcel.serial not in held]
