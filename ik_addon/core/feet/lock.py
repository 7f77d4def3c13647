"""Holding a planted foot still without taking away its roll or its pivots."""

import numpy as np

from .. import quaternions
from ..arrays import LEVEL, UP, Floats, norm, smoothstep
from .foot import Foot
from .terrain import Clearance

BEARING = 0.003  # leg lengths: points this near to being the lowest may bear the weight
CREEP = np.radians([25.0, 60.0])  # per second: a slower turn of a flat foot is a skid, a faster one a pivot
MAX_UNTWIST = np.radians(15)
MAX_PULL = 0.6  # leg lengths: a foot that is dragged further than this has to give


def on_plane(gaps: Floats) -> Clearance:
    """The clearance of a sole whose points have these heights above ground without edges."""
    return Clearance(gaps, gaps.min(1), np.eye(gaps.shape[1])[gaps.argmin(1)])


def bearing_steps(sole: Floats, clearance: Clearance, size: float) -> Floats:
    """Per frame step, the level travel of the spot that bears the weight.

    Of the points that touch, that is the one that moves least: the foot rolls or pivots about it.
    If none does, the sole rocks on an edge between them.
    """
    above = np.minimum(clearance.gaps, size) - np.minimum(clearance.least, size)[:, None]
    above = above[1:] + above[:-1]
    touching = above <= above.min(1, keepdims=True) + 2 * BEARING * size
    steps = np.diff(sole, axis=0) * LEVEL
    at_point = steps[np.arange(len(steps)), np.where(touching, norm(steps), np.inf).argmin(1)]
    on_edge = np.einsum("fk,fki->fi", clearance.touch[1:] + clearance.touch[:-1], steps) / 2
    edges = (clearance.touch.max(1) < 1) & (clearance.gaps.min(1) > clearance.least + BEARING * size / 2)
    return np.where((edges[1:] & edges[:-1])[:, None], on_edge, at_point)


def locked(foot: Foot, clearance: Clearance, anchor: int, size: float) -> Foot:
    """The foot of one stance with its travel cancelled. On the frame `anchor` it stays where it is."""
    travel = np.concatenate([np.zeros((1, 3)), np.cumsum(bearing_steps(foot.points, clearance, size), axis=0)])
    pull = travel[anchor] - travel
    distance, free = np.maximum(norm(pull), 1e-300), 0.75 * MAX_PULL * size
    give = MAX_PULL * size - free
    allowed = np.minimum(distance, free) + give * np.tanh(np.maximum(distance - free, 0.0) / give)
    return foot.shifted(pull * (allowed / distance)[:, None])


def untwisted(foot: Foot, anchor: int, step: float) -> Foot:
    """Without the slow turn that a flat foot makes when the rig is steered along a curve."""
    heading = np.unwrap(np.arctan2(foot.side[:, 1], foot.side[:, 0]))
    turns = np.diff(heading)
    if not len(turns):
        return foot
    width = max(1, min(round(0.1 / step), len(turns)))
    rate = np.abs(np.convolve(turns, np.ones(width) / width, "same")) / step
    flat = 1 - smoothstep(np.abs(foot.pitch[1:] - foot.pitch[anchor]), *np.radians([3.0, 10.0]))
    skid = np.concatenate([[0.0], np.cumsum(turns * flat * (1 - smoothstep(rate, *CREEP)))])
    skid -= skid[anchor]
    skid *= min(1.0, MAX_UNTWIST / max(np.abs(skid).max(), 1e-9))
    return foot.turned(quaternions.about(UP, -skid))
