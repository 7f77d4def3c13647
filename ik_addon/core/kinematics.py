"""Forward kinematics on a pose's channels, with Blender's rules for what a bone takes from its parent."""

import numpy as np

from . import quaternions
from .arrays import (
    TINY,
    Floats,
    across,
    applied,
    composed,
    cross,
    determinant,
    inverted,
    linear,
    norm,
    repeated,
    transform,
    unit,
)
from .skeleton import Bone, Skeleton

BATCH = 16_000  # bones times frames: what stays in the processor's cache
LAST_ROW = np.eye(4)[3, :, None, None]
Channels = tuple[Floats, Floats, Floats]  # translation, rotation and scale


def forward(
    skeleton: Skeleton, channels: Channels, wanted: list[int], column: int | None, to_world: Floats | None = None
) -> Floats:
    """The `wanted` bones' matrices `(frames, bones, 4, 4)`, or a `column` of them, in the rig's space or the world."""
    bones, count = skeleton.above(wanted), len(channels[0])
    rows, columns = [bones.index(bone) for bone in wanted], slice(None) if column is None else column
    is_plain = all(skeleton.bones[bone].inherits_all for bone in bones)
    if count == 1 and is_plain:
        found = _one_frame(skeleton, bones, *(each[0] for each in channels)).take(rows, 0)
        return (found if to_world is None else to_world @ found)[None, ..., columns]
    if to_world is not None and not is_plain:  # what a bone leaves out of its parent's, it still takes from the rig
        return composed(to_world[:, None], forward(skeleton, channels, wanted, None))[..., columns]
    result = np.empty((*((4,) if column is None else ()), 4, len(wanted), count))
    result[..., 3, :, :] = LAST_ROW[columns]
    size = max(BATCH // len(bones), 256)
    for start in range(0, count, size):
        frames = slice(start, start + size)
        posed = _posed(
            skeleton, bones, None if to_world is None else to_world[frames], *(each[frames] for each in channels)
        )
        for place, row in enumerate(rows):
            result[..., :3, place, frames] = posed[row, columns]
    return result.T


def spaces(skeleton: Skeleton, index: int, parent: Floats) -> tuple[Floats, Floats, Floats]:
    """The spaces that a bone turns in and moves in, and scale along its own axes. `parent` is `(frames, 3, 3)`."""
    bone, offset = skeleton.bones[index], skeleton.offsets[index]
    turning = linear(offset[:3, :3].T, parent)
    moving = turning if bone.local_translation else parent
    if bone.parent < 0 or bone.inherits_all:
        return turning, moving, np.ones(3)
    turning, stretch = _inherited(bone, parent, skeleton.rest[bone.parent, :3, :3], offset)
    return turning, moving, stretch


def basis(skeleton: Skeleton, index: int, matrices: Floats) -> Floats:
    """The matrix `(frames, 4, 4)` of a bone's own channels, from all bones' `matrices` in the rig's space."""
    above, posed = skeleton.bones[index].parent, matrices[:, index].astype(float)
    parent = matrices[:, above].astype(float) if above >= 0 else repeated(np.eye(4), len(matrices))
    turning, moving, stretch = spaces(skeleton, index, parent[:, :3, :3])
    step = posed[:, :3, 3] - transform(parent, skeleton.offsets[index, :3, 3])
    posed[:, :3, :3] = composed(inverted(turning), posed[:, :3, :3]) / np.maximum(stretch, TINY)[..., None, :]
    posed[:, :3, 3] = applied(inverted(moving), step)
    return posed


def decomposed(matrices: Floats) -> tuple[Floats, Floats, Floats]:
    """Translation, rotation and scale. A mirrored matrix has a negative scale on every axis."""
    axes = matrices[..., :3, :3].astype(float)
    scale = norm(np.swapaxes(axes, -1, -2)) * np.where(determinant(axes) < 0, -1.0, 1.0)[..., None]
    return matrices[..., :3, 3].astype(float), quaternions.from_matrix(axes), scale


def _posed(
    skeleton: Skeleton, bones: list[int], to_world: Floats | None, translation: Floats, rotation: Floats, scale: Floats
) -> Floats:
    """`(bones, column, row, frames)`, without the last row. All bones' own matrices come at once, then the chain."""
    chosen, count = np.array(bones), len(rotation)
    turns, moves, sizes = (each.transpose(1, 2, 0)[chosen] for each in (rotation, translation, scale))
    products = np.multiply(turns[:, :, None], turns[:, None], dtype=float).reshape(len(bones), 16, count)
    own = np.empty((len(bones), 4, 3, count))
    np.matmul(skeleton.turn_terms[chosen], products, out=own.reshape(-1, 12, count)[:, :9])
    np.matmul(skeleton.move_axes[chosen], moves, out=own[:, 3])
    own[:, :3] *= sizes[:, :, None]
    own[:, 3] += skeleton.offsets[chosen, :3, 3, None]

    places = {bone: place for place, bone in enumerate(bones)}
    rig = None if to_world is None else np.ascontiguousarray(to_world[:, :3].T, float)
    for place, index in enumerate(bones):
        bone = skeleton.bones[index]
        if (parent := own[places[bone.parent]] if bone.parent >= 0 else rig) is not None:
            own[place] = np.einsum("jif,kjf->kif", parent[:3], own[place])
            own[place, 3] += parent[3]
            if not bone.inherits_all:
                turning, _, stretch = spaces(skeleton, index, parent[:3].T)
                turned = quaternions.to_matrix(rotation[:, index]) * (scale[:, index] * stretch)[:, None]
                own[place, :3] = composed(turning, turned).T
    return own


def _one_frame(skeleton: Skeleton, bones: list[int], translation: Floats, rotation: Floats, scale: Floats) -> Floats:
    """`(bones, 4, 4)`, in fewer calls to numpy than `_posed` makes."""
    chosen = np.array(bones)
    turns, own = rotation.take(chosen, 0).astype(float), skeleton.offsets.take(chosen, 0)
    axes = skeleton.turn_terms.take(chosen, 0) @ (turns[:, :, None] * turns[:, None]).reshape(-1, 16, 1)
    own[:, :3, :3] = axes.reshape(-1, 3, 3).swapaxes(1, 2) * scale.take(chosen, 0)[:, None]
    own[:, :3, 3:] += skeleton.move_axes.take(chosen, 0) @ translation.take(chosen, 0)[..., None]
    posed: dict[int, Floats] = {}
    for index, matrix in zip(bones, own, strict=True):
        parent = skeleton.bones[index].parent
        posed[index] = matrix if parent < 0 else posed[parent].dot(matrix)
    return np.array(list(posed.values()))


def _inherited(bone: Bone, parent: Floats, parent_rest: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """The space that a bone turns in and its extra scale, where it takes only part of its parent's."""
    mode, volume = bone.inherits_scale, np.abs(determinant(parent))[:, None]
    if bone.inherits_rotation:
        parent = _unsheared(parent) if mode in ("NONE", "AVERAGE", "ALIGNED") else parent
    sizes = np.maximum(norm(np.swapaxes(parent, 1, 2)), TINY)
    axes = parent / sizes[:, None] if bone.inherits_rotation else parent_rest
    if not bone.inherits_rotation and mode != "FULL":
        sizes = sizes * np.cbrt(volume / sizes.prod(-1, keepdims=True))
    turning = (axes * sizes[:, None] if mode in ("FULL", "FIX_SHEAR") else axes) @ offset[:3, :3]
    stretch = {"AVERAGE": np.cbrt(volume), "ALIGNED": sizes}.get(mode, np.ones(3))
    return _unsheared(turning) if mode == "FIX_SHEAR" else turning, stretch


def _unsheared(matrices: Floats) -> Floats:
    """With axes at right angles and the same volume. Y stays, and X and Z give way equally."""
    x, y, z = np.moveaxis(matrices, -1, 0)
    x, z = across(x, unit(y)), across(z, unit(y))
    between, apart = unit(unit(x) + unit(z)), unit(unit(x) - unit(z))
    keep = np.sqrt(norm(cross(unit(x), unit(z))) / 2)
    x, z = (between + apart) * (keep * norm(x))[..., None], (between - apart) * (keep * norm(z))[..., None]
    return np.stack([x, y, z], axis=-1)
