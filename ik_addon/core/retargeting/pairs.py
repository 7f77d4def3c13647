"""Which bone drives which."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

import numpy as np

from ..body import hints
from ..body.figure import Figure, Limb
from ..errors import IKError
from ..settings import BoneName, Factor, SourceBone, Turn
from ..values import Number, Triple
from .builds import Build
from .shoulders import collar_share

T = TypeVar("T")
Link = tuple[int, int, float]  # a bone, its driver and the share
ONE_KIND = 0.9  # of the smaller body's bones have namesakes in the other rig


@dataclass(frozen=True)
class Pair:
    bone: Annotated[str, BoneName("Bone that is driven")]
    source: Annotated[str, SourceBone("Bone that drives it; empty to leave it alone")] = ""
    share: Annotated[Number, Factor("How much of that bone's turn from its parent is taken")] = 1.0
    correction: Annotated[Triple, Turn("A further turn about the bone's own axes, to correct its reference pose")] = (
        0.0,
        0.0,
        0.0,
    )


def mapped(own: Build, other: Build, by_hand: Sequence[Pair]) -> list[Pair]:
    """Every pair, from parent to child."""
    skeleton, source = own.skeleton, other.skeleton
    namesakes = {name: Pair(name, name) for name in skeleton.names if name in source.names}
    if own.figure and other.figure:
        found = {
            skeleton.names[bone]: Pair(skeleton.names[bone], source.names[driver], share)
            for bone, driver, share in _links(own, other)
            if bone < len(skeleton) and driver < len(source)
        }
        joints = [
            {rig.names[bone] for bone in each.body.anatomy.joints if bone < len(rig)}
            for rig, each in ((skeleton, own), (source, other))
        ]
        if len(joints[0] & joints[1]) >= ONE_KIND * min(map(len, joints)) and not own.figure.is_control_rig:
            found = {name: namesakes[name] for name in joints[0] & joints[1]} | found
        found |= _held(own, other, found)
    elif by_hand or 2 * len(namesakes) >= min(len(skeleton), len(source)):
        found = namesakes  # two rigs of one kind need no legs
    else:
        raise IKError(own.refusal)
    found |= {pair.bone: pair for pair in by_hand}
    return sorted((pair for pair in found.values() if pair.source), key=lambda pair: skeleton.index(pair.bone))


def _held(own: Build, other: Build, found: dict[str, Pair]) -> dict[str, Pair]:
    """Prop bones and sockets, which often have no skin: those of one name under hands that are paired."""
    skeleton, source, held = own.skeleton, other.skeleton, dict[str, Pair]()
    taken = {pair.source for pair in found.values()}
    for arm, driver in zip(own.body.arms or (), other.body.arms or (), strict=False):
        ours, theirs = (
            {rig.names[bone] for bone in rig.subtree(limb.joints[-1])}
            for rig, limb in ((skeleton, arm), (source, driver))
        )
        above_fingers = {skeleton.names[bone] for bone in skeleton.above(sum(arm.fingers, ()))}
        names = (ours & theirs) - set(found) - taken - above_fingers
        held |= {name: Pair(name, name) for name in names if not hints.says(name, hints.CONTROL | hints.NUB)}
    return {} if own.body.is_control_rig else held


def matched_limbs(own: Figure, other: Figure) -> Iterator[tuple[str, Limb, Limb]]:
    """Each limb that has a counterpart, with its name in reports."""
    named = {1: ["leg"], 2: ["hind leg", "front leg"]}.get(
        len(own.legs), [f"leg {n + 1}" for n in range(len(own.legs))]
    )
    kinds = [*zip(named, own.legs, _spread(other.legs, len(own.legs)), strict=True)]
    for name, twins, drivers in (*kinds, ("arm", own.arms, other.arms), ("wing", own.wings, other.wings)):
        for side, limb, driver in zip(("left", "right"), twins or (), drivers or (), strict=False):
            yield f"{side} {name}", limb, driver


def is_copied(name: str, limb: Limb, driver: Limb, own: Build, other: Build) -> bool:
    """Whether a limb's segments point as its driver's do. Any other keeps its own shape, and changes as that does."""
    is_upright = own.reference.is_upright and other.reference.is_upright
    return is_upright and len(limb.joints) == len(driver.joints) == 3 and "wing" not in name


def _links(own: Build, other: Build) -> Iterator[Link]:
    ours, theirs = own.body, other.body
    if ours.root is not None and theirs.root is not None:
        yield ours.root, theirs.root, 1.0
    yield from ((bone, theirs.pelvis, 1.0) for bone in ours.hips)
    for part in ("spine", "neck", "head", "tail"):
        yield from _shared(getattr(ours, part), getattr(theirs, part))
    for name, limb, driver in matched_limbs(ours, theirs):
        if "wing" in name:
            yield from _shared(limb.joints, driver.joints)
            continue
        count = -1 if len(limb.joints) == len(driver.joints) else 1
        bones, drivers = (
            (*each.joints[:count], each.joints[-1] if each is limb else each.end) for each in (limb, driver)
        )
        chains = [(bones, drivers), (limb.toes, driver.toes)]
        yield from ((*each, 1.0) for chain in chains for each in zip(*chain, strict=False))
        if limb.girdle and driver.girdle:
            yield limb.girdle[0], driver.girdle[0], collar_share(own, other, limb, driver)
        if len(limb.fingers) > 1 and len(driver.fingers) > 1:
            drivers_of = [driver.fingers[0], *_spread(driver.fingers[1:], len(limb.fingers) - 1)]
            for finger, driving in zip(limb.fingers, drivers_of, strict=True):
                yield from ((*each, 1.0) for each in zip(finger, driving, strict=False))


def _spread(drivers: Sequence[T], count: int) -> list[T]:
    """One of `drivers` for each of `count` places, from the first to the last; the middle one for a single place."""
    places = np.linspace(0, len(drivers) - 1, count) if count > 1 else [(len(drivers) - 1) // 2]
    return [drivers[round(place)] for place in places]


def _shared(bones: Sequence[int], drivers: Sequence[int]) -> Iterator[Link]:
    """Chains of different counts share the bend out evenly."""
    for number, bone in enumerate(bones if drivers else (), 1):
        place = number * len(drivers) / len(bones)
        index = int(np.ceil(place - 1e-9)) - 1
        yield bone, drivers[index], place - index
