"""A control rig's deforming body: one plain skeleton that carries the skin as Blender deforms it.

Its joints are the bones that a control can move. All else that shapes the skin, such as a limb's segments and the
curves of bendy bones, rides on a joint as a helper. A solve is handed this body, and what it does to the joints is
passed to the controls.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from .. import kinematics, settings
from ..arrays import Floats, inverted, norm
from ..joints import FREE
from ..outcome import Outcome
from ..pose import Pose
from ..scene import Scene
from ..skeleton import Bone, Skeleton
from ..skin import Skin
from ..values import Target
from . import bendy
from .binding import C, Solve, solved_through
from .controls import CHUNK, ControlRig, quietened
from .mechanisms import is_changed

TOUCHING = 0.01  # of a bone's length


class Source(NamedTuple):
    """Where a bone of the body gets its motion from."""

    bone: int  # in the rig's own skeleton
    frame: int = -1  # along its curve, if that is a bendy bone


@dataclass(frozen=True, eq=False)
class DeformingBody:
    controls: ControlRig
    skeleton: Skeleton  # the joints come first
    skin: Skin | None
    sources: list[Source]
    offsets: Floats  # (bones, 4, 4): each one's rest matrix in the space of its source's
    joints: int  # how many there are

    def applied(self, pose: Pose) -> Pose:
        """The body, in the pose that the rig's deforming bones have."""
        body = Pose.at_rest(self.skeleton, len(pose)).copy()
        for frames in (slice(start, start + CHUNK) for start in range(0, len(pose), CHUNK)):
            matrices = _followed(self.controls, pose.skeleton, self.sources, pose[frames].matrices()) @ self.offsets
            bases = np.stack([kinematics.basis(self.skeleton, bone, matrices) for bone in range(len(self.sources))], 1)
            body.translation[frames], body.rotation[frames], body.scale[frames] = kinematics.decomposed(bases)
        body.to_world[:] = pose.to_world
        return body

    def undone(self, solved: Pose, given: Pose) -> Pose:
        """The pose that the rig plays, once its controls have made the change from `given` to `solved`."""
        joints, before, names = range(self.joints), self.applied(given), self.skeleton.names
        moved = {names[joint] for joint in joints if is_changed(before, solved, joint)}
        if not moved:
            return given.copy()
        changes = solved.matrices(joints) @ inverted(before.matrices(joints))
        # A tail that was not bent goes on hanging as the rig has it hang, and its tweaks get no keys.
        left = frozenset() if moved & self.controls.tweaked else self.controls.tweaked
        by_name = {names[joint]: changes[:, joint] for joint in joints if names[joint] not in left}
        return quietened(self.controls.passed_on(given, given, by_name), given, [])


def on_deforming_body(solve: Solve[C]) -> Solve[C]:
    """On a control rig, hand a constraint's `solve` the deforming body. Its bones are named by `joint_name`."""

    @wraps(solve)
    def wrapped(constraint: C, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        if (body := body_for(constraint, pose, scene)) is None:
            return solve(constraint, pose, scene)
        return solved_through(body, solve, constraint, pose, replace(scene, controls=None, deformed=None))

    return wrapped


def body_for(constraint: Any, pose: Pose, scene: Scene) -> DeformingBody | None:
    """None on a plain rig, and for a constraint that works on the rig's own bones."""
    if not (isinstance(controls := scene.controls, ControlRig) and constraint.solves_deforming_body):
        return None
    targets = (each for each in settings.values_of(constraint, settings.Picker) if isinstance(each, Target))
    named = {*scene.riders.values(), *(each.bone for each in targets if each.object in ("", pose.skeleton.name))}
    return scene.learnt("deforming body", lambda: deforming_body(controls, pose.skeleton, scene.deformed, named))


def deforming_body(
    controls: ControlRig, own: Skeleton, skin: Skin | None, named: Collection[str] = ()
) -> DeformingBody:
    """The `named` bones of the rig ride along as helpers, for targets to refer to."""
    parents, rests, owners = _joints(controls, own)
    order = sorted(parents, key=lambda joint: (len(_lineage(parents, joint)), joint))
    places = {joint: place for place, joint in enumerate(order)}
    bones, sources = list[Bone](), list[Source]()

    def add(name: str, parent: int, rest: Floats, source: Source, is_joint: bool) -> int:
        # Channels cannot undo the shear that a stretched parent gives its children.
        stretches = parent >= 0 and _stretches(controls, own.names[sources[parent].bone])
        model = own.bones[source.bone]
        bones.append(
            Bone(
                name,
                parent,
                rest,
                model.length * is_joint,
                deforms=is_joint and (model.deforms or name in controls.driven),
                inherits_scale="NONE" if stretches else "FULL",
                joint=own.bones[own.index(name)].joint if is_joint else FREE,
            )
        )
        sources.append(source)
        return len(bones) - 1

    whole = _whole_bones(controls, own)
    for joint in order:
        add(own.names[joint], places.get(parents[joint], -1), rests[joint], Source(whole.get(joint, joint)), True)
    carriers = {source.bone: place for place, source in enumerate(sources)}
    at_rest = own.rest[None]
    if skin:
        rows = []
        for bone in np.unique(skin.bones).tolist():
            chosen, name, joint = np.flatnonzero(skin.bones == bone), own.names[bone], places[owners[bone]]
            if name in controls.bendy:
                shares, frames = bendy.shares(own, bone, skin.positions[skin.vertices[chosen]]), controls.bendy[name]
                helpers = [
                    add(f"{name} ({frame})", joint, rest, Source(bone, frame), False)
                    for frame, rest in enumerate(frames.frames(own, bone, at_rest)[0])
                ]
            else:
                shares = np.ones((len(chosen), 1))
                helpers = [carriers.get(bone) or add(f"{name} (0)", joint, own.rest[bone], Source(bone), False)]
            row, column = np.nonzero(shares)
            weights = skin.weights[chosen[row]] * shares[row, column]
            rows.append((skin.vertices[chosen[row]], np.array(helpers)[column], weights, np.full(len(row), joint)))
        vertices, moving, weights, joints = map(np.concatenate, zip(*rows, strict=True))
        skin = replace(skin, vertices=vertices, bones=moving, weights=weights, joints=joints)
    for bone in sorted(own.index(name) for name in named if name and own.index(name) not in places):
        add(own.names[bone], places[owners[bone]], own.rest[bone], Source(bone), False)
    skeleton = Skeleton(own.name, tuple(bones), is_derived=True)
    offsets = inverted(_followed(controls, own, sources, at_rest)[0]) @ skeleton.rest
    return DeformingBody(controls, skeleton, skin, sources, offsets, len(order))


def _joints(controls: ControlRig, own: Skeleton) -> tuple[dict[int, int], dict[int, Floats], list[int]]:
    """Each joint's parent and rest matrix, and for every bone of the rig the joint that it rides on."""
    index, pelvis = own.index, own.index(controls.pelvis)
    joints = set(map(index, controls.joints))
    # An original bone without constraints is a mere child of a control, which in the spine is the one before its own.
    moved = (name for name in own.names if name in controls.driven or not name.startswith("ORG-"))
    leaders = {index(name): joint for name in moved if (joint := index(controls.joint_name(name))) in joints}

    def above(bone: int) -> list[int]:
        return [leaders[each] for each in own.lineage(bone)[::-1] if each in leaders]

    parents = dict.fromkeys(above(pelvis)[1:], -1) | {pelvis: next(iter(above(pelvis)[1:]), -1)}
    rests = {joint: own.rest[joint] for joint in joints}
    for joint in sorted(joints - set(parents)):
        if joint not in parents:
            line = [joint]  # a chain whose bones point toward the body, as some tails' do, is turned round
            while below := [each for each in own.children(line[-1]) if each in joints and own.bones[each].connected]:
                line.append(below[0])
            last = own.bones[line[-1]]
            tail = last.rest[:3, 3] + last.rest[:3, 1] * last.length
            if norm(tail - own.rest[pelvis, :3, 3]) < TOUCHING * last.length:
                parents |= dict(zip(line, [*line[1:], pelvis], strict=True))
                rests |= {each: own.rest[each] @ _reversal(own.bones[each].length) for each in line}
            else:
                free = (each for each in above(joint) if joint not in _lineage(parents, each))
                parents[joint] = next(free, pelvis)
    return parents, rests, [next(iter(above(bone)), pelvis) for bone in range(len(own))]


def _lineage(parents: dict[int, int], joint: int) -> list[int]:
    line = [joint]
    while parents.get(line[-1], -1) >= 0:
        line.append(parents[line[-1]])
    return line


def _reversal(length: float) -> Floats:
    return np.array([[1.0, 0, 0, 0], [0, -1, 0, length], [0, 0, -1, 0], [0, 0, 0, 1]])


def _whole_bones(controls: ControlRig, own: Skeleton) -> dict[int, int]:
    """The hands, feet and toes that have a single rigid deforming bone, each with that."""
    twins = {name: "DEF-" + name.removeprefix("ORG-") for limb in controls.limbs for name in limb.bones[2:]}
    return {
        own.index(name): own.index(twin)
        for name, twin in twins.items()
        if twin in own.names and twin not in controls.bendy and f"{twin}.001" not in own.names
    }


def _stretches(controls: ControlRig, name: str) -> bool:
    rules = controls.mechanisms.rules.get(name, ((),))[0]
    return any(
        rule.kind == "stretch"
        or (rule.kind == "transforms" and name.startswith("DEF-") and _stretches(controls, rule.target))
        for rule in rules
    )


def _followed(controls: ControlRig, own: Skeleton, sources: list[Source], matrices: Floats) -> Floats:
    """The matrices of the `sources`, from those of all the rig's bones."""
    bent = sorted({each.bone for each in sources if each.frame >= 0})
    curves = {bone: controls.bendy[own.names[bone]].frames(own, bone, matrices) for bone in bent}
    return np.stack([matrices[:, bone] if frame < 0 else curves[bone][:, frame] for bone, frame in sources], axis=1)
