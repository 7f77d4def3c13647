"""Forward kinematics done again, with plain matrices."""

import numpy as np


def turn_matrices(axis, angle):
    """Rodrigues' formula."""
    cross = np.cross(np.eye(3), np.asarray(axis, float)[..., None, :])
    angle = np.asarray(angle, float)[..., None, None]
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def quaternion_matrices(q):
    sine = np.linalg.norm(q[..., 1:], axis=-1)
    return turn_matrices(q[..., 1:] / np.maximum(sine, 1e-300)[..., None], 2 * np.arctan2(sine, q[..., 0]))


def world(pose):
    """World matrices `(frames, 4, 4)` by bone name."""
    found = []
    for index, bone in enumerate(pose.skeleton.bones):
        own = np.tile(np.eye(4), (len(pose), 1, 1))
        own[:, :3, :3] = quaternion_matrices(pose.rotation[:, index]) * pose.scale[:, index, None]
        own[:, :3, 3] = pose.translation[:, index]
        above = pose.to_world
        if bone.parent >= 0:
            above = found[bone.parent] @ np.linalg.inv(pose.skeleton.bones[bone.parent].rest)
        found.append(above @ bone.rest @ own)
    return dict(zip(pose.skeleton.names, found, strict=True))


def heads(pose, *names):
    matrices = world(pose)
    found = [matrices[name][:, :3, 3] for name in names]
    return found[0] if len(found) == 1 else found


def joints(pose):
    """Every head, `(bones, frames, 3)`."""
    return np.array(heads(pose, *pose.skeleton.names))


def tail(pose, name):
    length = pose.skeleton.bones[pose.skeleton.names.index(name)].length
    return (world(pose)[name] @ [0.0, length, 0.0, 1.0])[:, :3]


def distance(a, b=0.0):
    return np.linalg.norm(np.subtract(a, b), axis=-1)


def angle(a, b):
    """Degrees between directions."""
    return np.degrees(np.arctan2(distance(np.cross(a, b)), np.sum(np.multiply(a, b), axis=-1)))


def bend(pose, start, middle, end):
    a, b, c = heads(pose, start, middle, end)
    return angle(b - a, c - b)


def swing_and_twist(pose):
    """Degrees `(frames, bones)` of each bone's swing about X, its twist, and its swing about Z."""
    w, x, y, z = np.moveaxis(pose.rotation * np.where(pose.rotation[..., :1] < 0, -1, 1), -1, 0)
    half, cosine = np.arctan2(y, w), np.hypot(w, y)
    x, z = x * np.cos(half) + z * np.sin(half), z * np.cos(half) - x * np.sin(half)
    scale = 2 * np.arctan2(np.hypot(x, z), cosine) / np.maximum(np.hypot(x, z), 1e-300)
    return np.degrees([x * scale, 2 * half, z * scale])


def points(pose):
    """Every head and the last tail of a single chain, `(frames, bones + 1, 3)`."""
    return np.stack([*(each[:, :3, 3] for each in world(pose).values()), tail(pose, pose.skeleton.names[-1])], axis=1)


def placing(axis=(0, 0, 1), degrees=0.0, scale=1.0, shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = turn_matrices(np.divide(axis, distance(axis)), np.radians(degrees)) * scale
    matrix[:3, 3] = shift
    return matrix


def moved(matrix, points):
    return np.einsum("...ij,...j->...i", matrix[..., :3, :3], points) + matrix[..., :3, 3]
