"""The joints that planting may turn, and the markers that stand for the pose."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, across, applied, cross, dot, norm, perpendicular, stacked, transform, unit
from ..body import limb
from ..body.parts import Body
from ..body.sole import spread
from ..joints import RIGID
from ..motion.mechanism import NEARLY_STRAIGHT, TURN, Mechanism, Node
from ..motion.posture import Markers
from ..pose import Pose
from ..text import words
from . import weights

FOLDED = 2.7  # radians that a hinge bends at most, unless the clip has it further


class Weighted(NamedTuple):
    """The middle of each foot comes first, then the other ends of limbs, the joints, and the head and hands."""

    markers: Markers
    shape: Floats  # (markers,): the weight of its place against the pelvis
    path: Floats  # and of its path
    follows: Floats  # (markers, feet): the share of a foot's move that it makes, when the hip stays


def mechanism_of(guide: Pose, body: Body, whole: Pose, step: float) -> Mechanism:
    """The axes of hinges are read from the `whole` clip, so that all its windows have the same."""
    world = guide.world_matrices()
    return Mechanism(guide, world, _nodes(world, whole, body), body.anatomy.carriers, step)


def turn_sigmas(mechanism: Mechanism, body: Body) -> Floats:
    """For the unknowns after the pelvis's. An ankle may twist, since that is how it takes up a slope to the side."""
    ankles, sigmas = [leg.ankle for leg in body.anatomy.legs], np.full(len(mechanism.owners), weights.TURN)
    for node, columns in zip(mechanism.nodes, mechanism.columns, strict=True):
        if node.axes.shape[1] == 3 and node.bone not in ankles:
            sigmas[columns.start + 1] = weights.TWIST
    return sigmas[TURN.stop :]


def markers(mechanism: Mechanism, body: Body) -> Weighted:
    nodes, heads, centres = mechanism.nodes, mechanism.world[..., :3, 3], body.centres(mechanism.world[:, body.bones])
    of_patch, parents = mechanism.node_of[[patch.bone for patch in body.patches]], {node.parent for node in nodes}
    feet = [bone for leg in body.anatomy.legs for bone in (leg.ankle, *leg.toes)]
    rows = [
        (centres[:, patch], node, 1.0, 1.0)
        for patch, node in enumerate(of_patch)
        if body.is_foot[patch] or (node not in parents and node < len(nodes))
    ]
    rows.append((heads[:, nodes[0].bone], 0, 0.0, weights.TRUNK))
    for number, node in enumerate(nodes):
        # A joint right below the pelvis goes with that, and says nothing more.
        if node.parent > 0:
            posing = 0.0 if node.bone in feet else 1.0 if node.bend is None else weights.HINGE_SHARE
            rows.append((heads[:, node.bone], number, posing, 1.0))
    # The head and the hands ride on what is solved, far out, so a small turn there shows on them.
    legs = {bone for leg in body.anatomy.legs for bone in mechanism.guide.skeleton.subtree(leg.joints[0])}
    riders = [nodes[0].bone, *(bone for bone in body.anatomy.joints if bone not in legs)]
    rest = transform(mechanism.guide.to_world[0], mechanism.guide.skeleton.rest[riders, :3, 3])
    for place in spread(rest, [0], body.size / 2, 3)[1:]:
        rows.append((heads[:, riders[place]], mechanism.node_of[riders[place]], 0.0, 1.0))
    for arm in body.anatomy.arms if any(node.bone not in legs for node in nodes[1:]) else ():
        if (node := mechanism.node_of[arm.wrist]) < len(nodes) and nodes[node].bone == arm.elbow:
            rows.append((heads[:, arm.wrist], node, 0.0, 1.0))
    places, owners, posings, movings = zip(*rows, strict=True)
    follows = np.zeros((len(nodes) + 1, len(body.soles)))
    for foot, leg in enumerate(sole.leg for sole in body.soles):
        for number, bone in enumerate([*leg.joints, *leg.toes]):
            if bone in (node.bone for node in nodes):
                follows[mechanism.node_of[bone], foot] = min(number / (len(leg.joints) - 1), 1.0)
    follows = follows[list(owners)]
    follows[: len(body.soles)] = np.eye(len(body.soles))
    return Weighted(Markers(stacked(places), np.array(owners)), np.array(posings), np.array(movings), follows)


def turning_bones(pose: Pose, body: Body) -> list[int]:
    """Those that may turn so that the patches of `body` meet the ground, parents first."""
    skeleton, anatomy = pose.skeleton, body.anatomy
    in_legs = {bone for leg in anatomy.legs for bone in skeleton.subtree(leg.joints[0])}
    bones = {
        bone
        for leg in anatomy.legs
        for bone in (*leg.joints, *leg.toes)
        if skeleton.bones[bone].length or bone != leg.ankle
    }
    for patch in body.patches:
        line = skeleton.lineage(patch.bone)
        if (
            patch.bone not in in_legs
            and (top := next((each for each in line if each in anatomy.carriers), None)) is not None
        ):
            # A bone that starts where its parent does, such as half a pelvis, adds nothing to that parent's turn.
            bones |= {
                bone
                for bone in line[line.index(top) + 1 :]
                if not words(skeleton.names[bone]) & {"twist", "roll"}
                and not any(
                    skeleton.bones[leg.joints[0]].parent == bone and len(skeleton.children(bone)) == 1
                    for leg in anatomy.legs
                )
            }
    return sorted(bone for bone in bones - set(anatomy.carriers) if skeleton.bones[bone].joint.kind not in RIGID)


def _nodes(world: Floats, whole: Pose, body: Body) -> list[Node]:
    skeleton, anatomy, heads = whole.skeleton, body.anatomy, world[..., :3, 3]
    hinges = {
        leg.joints[knee]: (leg.joints[knee - 1], leg.joints[knee + 1], axis)
        for leg in anatomy.legs
        for knee, axis in enumerate(leg.hinges, 1)
    }
    bones = turning_bones(whole, body)
    for arm in anatomy.arms if len(bones) > sum(len(leg.joints) + len(leg.toes) for leg in anatomy.legs) else ():
        if arm.elbow in bones:
            hinges[arm.elbow] = arm.shoulder, arm.wrist, limb.hinge_axis(whole, list(arm))
    toes = {toe: sole for sole in body.soles for toe in sole.leg.toes}
    nodes = [Node.first(anatomy.carriers[0], len(world))]
    for bone in bones:
        above = [bones.index(each) + 1 for each in skeleton.lineage(bone)[:-1] if each in bones]
        parent, joint = above[-1] if above else 0, skeleton.bones[bone].joint
        own = unit(np.swapaxes(world[:, bone, :3, :3], 1, 2))
        mirror = np.sign(dot(own[:, 0], cross(own[:, 1], own[:, 2])))[:, None]
        if bone in hinges or joint.hinge is not None:
            axis: Floats = np.zeros(3)
            bounds, bend = (np.full(len(world), -np.inf), np.full(len(world), np.inf)), None
            if bone in hinges:
                first, last, local = hinges[bone]
                axis = unit(applied(world[:, first, :3, :3], local)) * mirror
            if joint.hinge is not None:
                declared = unit(applied(world[:, bone, :3, :3], joint.frame[:, joint.hinge]))
                axis = declared * np.where(dot(declared, axis) < 0, -1.0, 1.0)[:, None]
            if bone in hinges:
                upper, lower = (
                    across(step, axis) for step in (heads[:, bone] - heads[:, first], heads[:, last] - heads[:, bone])
                )
                bend = np.arctan2(dot(cross(upper, lower), axis), dot(upper, lower))
                bend += 2 * np.pi * (bend < -2.0)
                bounds = np.minimum(NEARLY_STRAIGHT - bend, 0.0), np.maximum(FOLDED - bend, 0.0)
            nodes.append(Node(bone, parent, axis[:, None], bounds, bend))
        elif bone in toes:
            axis = unit(applied(world[:, toes[bone].leg.ankle, :3, :3], toes[bone].side))
            nodes.append(Node(bone, parent, axis[:, None]))
        else:
            below = [each for each in anatomy.joints if skeleton.bones[each].parent == bone]
            along = unit(heads[:, below].mean(1) - heads[:, bone]) if below else own[:, 1]
            along = np.where(norm(along)[:, None] > 0.5, along, own[:, 1])
            rest = skeleton.rest[bone]
            local = (skeleton.rest[below, :3, 3].mean(0) - rest[:3, 3]) @ rest[:3, :3] if below else np.eye(3)[1]
            aside = perpendicular(along, own[:, np.abs(local).argmin()])
            nodes.append(Node(bone, parent, stacked([aside, along, cross(aside, along)])))
    return nodes
