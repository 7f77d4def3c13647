"""Finding the arms of a rig and their fingers from its structure, in any pose. Names are hints only."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import across, norm, unit
from . import hints
from .branches import Branches

HAND = 0.33  # of an arm with its collar: the most that lies beyond the wrist. A bare forearm is more
KNUCKLE = 0.145  # of it: a last segment that is shorter is in the hand, since half a forearm is longer
UPPER_TO_LOWER = 1.08  # a human's upper arm against the forearm
TOGETHER = 0.02  # of an arm: joints that are nearer are one
TWINS = 0.8  # the shorter of two limbs is at least this much of the longer
SHORTEST_ARM = 0.5  # legs. Ears and breasts are shorter


class ArmBones(NamedTuple):
    """The bones that start at these joints. Twist bones may lie between them."""

    shoulder: int
    elbow: int
    wrist: int


def arm_tops(tree: Branches, carriers: Sequence[int], hips: Sequence[int], leg: float) -> list[tuple[int, ...]]:
    """The first bones of the branches that are arms or wings: in twins, the likeliest first, then any without a twin.

    `hips` are the first bones of the legs, and `leg` is a leg's length.
    """
    skeleton = tree.skeleton
    body = [bone for carrier in carriers for bone in skeleton.subtree(carrier)]
    head = tree.named(carriers[0], hints.HEAD) if carriers else None
    ends = [*hips, *([] if head is None else [head])]
    taken = {bone for end in ends for bone in skeleton.subtree(end)}
    pelvis = set(skeleton.lineage(skeleton.common_ancestor(hips))) if hips else set()
    above_legs, ranks = set(skeleton.above(hips)), {}
    for fork in (bone for bone in body if bone not in taken):
        tops = [bone for bone in tree.below[fork] if bone not in above_legs]
        hands = {top: tree.named(top, hints.HAND) for top in tops} if len(tops) > 1 else {}
        sides = {top: hints.side_of(skeleton.names[hand]) for top, hand in hands.items() if hand is not None}
        for pair in combinations(tops, 2):
            shorter, longer = sorted(tree.reach[list(pair)])
            is_named = {sides.get(top) for top in pair} == set(hints.SIDES)
            # A skirt's chains hang from the pelvis, and long hair from further up than the arms.
            if is_named or (shorter > max(TWINS * longer, SHORTEST_ARM * leg) and fork not in pelvis):
                one, other = map(tree.main, pair)
                has_fingers = len(hips) <= 2 and any(len(tree.below[bone]) > 2 for bone in one)
                if is_named or min(len(one), len(other)) > 2:
                    ranks[pair] = (is_named, len(one) == len(other), has_fingers, -len(skeleton.lineage(fork)), shorter)
    found: list[tuple[int, ...]] = []
    for pair in sorted(ranks, key=ranks.__getitem__, reverse=True):
        is_named, is_alike, has_fingers, *_ = ranks[pair]
        bones = {bone for top in pair for bone in skeleton.subtree(top)}
        # A further pair has to show that it is no hair or cloth.
        is_limb = not found or is_named or (is_alike and has_fingers)
        if is_limb and not any(top in bones or set(pair) & set(skeleton.subtree(top)) for top in sum(found, ())):
            found.append(pair)
            taken |= bones
    for hand in (bone for bone in body if tree.used[bone] and tree.says(bone, hints.HAND)):
        trunk = set(skeleton.above([*carriers, *taken]))
        if hand not in taken | trunk:
            found.append((next(bone for bone in skeleton.lineage(hand) if bone not in trunk),))
            taken |= set(skeleton.subtree(found[-1][0]))
    return found


def arm_joints(tree: Branches, top: int) -> ArmBones | None:
    """Shoulder, elbow and wrist of the branch that starts with `top`, whatever collar and twist bones it has.

    None for a wing, which has no one elbow.
    """
    wrist = tree.named(top, hints.HAND)
    chain = tree.skeleton.chain(top, _wrist(tree, top) if wrist is None else wrist)
    if any(tree.says(bone, hints.WING) for bone in chain):
        return None
    along = np.cumsum([0.0, *norm(np.diff(tree.rest[chain], axis=0))])
    costs = {}
    for first, second in combinations(range(len(chain) - 1), 2):
        upper, lower = along[second] - along[first], along[-1] - along[second]
        if min(upper, lower) > 0.15 * along[-1] and upper + lower > 0.55 * along[-1]:
            named = (
                sum(tree.says(chain[each], hints.TWIST) for each in (first, second))
                - tree.says(chain[second], hints.FOREARM) / 2
            )
            # Of bones that start in one place, the last is the limb's own.
            costs[chain[first], chain[second]] = (round(abs(np.log(upper / lower / UPPER_TO_LOWER)), 2) + named, -first)
    return ArmBones(*min(costs, key=costs.__getitem__), chain[-1]) if costs else None


def _wrist(tree: Branches, top: int) -> int:
    """Where the fingers branch off, or else where the segments get short."""
    chain, total = tree.main(top), tree.reach[top]
    for bone, onward in pairwise(chain):
        line = unit(tree.rest[onward] - tree.rest[bone])
        beside = [each for child in tree.below[bone] if child != onward for each in tree.main(child)]
        offsets = tree.rest[beside] - tree.rest[bone]
        is_off = (norm(across(offsets, line)) > TOGETHER * total / 2).any()  # twist bones lie on the line
        if is_off and tree.reach[onward] < HAND * total:
            return bone
    while len(chain) > 3 and tree.way(chain[-2:]) < KNUCKLE * total and tree.reach[chain[-1]] < HAND * total:
        chain.pop()
    return chain[-1]


def fingers_of(tree: Branches, wrist: int) -> tuple[tuple[int, ...], ...]:
    """The thumb, which may be empty, and the fingers from the index on: up to three bones each, from the knuckle."""
    chains = []
    for leaf in tree.skeleton.subtree(wrist)[1:]:
        if tree.used[leaf] and not tree.below[leaf]:
            line = tree.skeleton.chain(wrist, leaf)
            fork = max((place for place, bone in enumerate(line) if len(tree.below[bone]) > 1), default=0)
            own = [bone for bone in line[fork + 1 :] if not tree.says(bone, hints.NUB | hints.HAND - {"hand"})]
            is_named = any(tree.says(bone, names) for bone in own for names in hints.FINGERS)
            chains += [own] * (is_named or any(tree.way([wrist, bone]) > 0 for bone in own))
    if sum(len(chain) > 1 for chain in chains) >= 2:
        chains = [chain for chain in chains if len(chain) > 1]
    elif len(chains) < 3:  # a capture's stubs, or a socket
        return ()
    numbers = [next((n for n, names in enumerate(hints.FINGERS) if tree.says(c[-1], names)), -1) for c in chains]
    if -1 not in numbers and len(set(numbers)) == len(numbers):
        chains = [chain for _, chain in sorted(zip(numbers, chains, strict=True))]
        thumb = chains.pop(0) if 0 in numbers else []
    else:
        # The thumb's three joints start nearest to the wrist.
        knuckles = [tree.way([wrist, _phalanges(tree, wrist, chain)[0]]) for chain in chains]
        thumb = chains.pop(numbers.index(0) if 0 in numbers else int(np.argmin(knuckles)))
        chains.sort(key=lambda chain: tree.way([thumb[-1], _phalanges(tree, wrist, chain)[0]]))
    return (tuple(thumb[:3]), *(_phalanges(tree, wrist, chain) for chain in chains))


def _phalanges(tree: Branches, wrist: int, chain: list[int]) -> tuple[int, ...]:
    starts_in_palm = len(chain) > 3 and tree.way([wrist, chain[0]]) < 0.55 * tree.way([wrist, chain[1]])
    return tuple(chain[bool(len(chain) > 1 and (starts_in_palm or tree.says(chain[0], hints.PALM))) :][:3])
