"""A contact that an animator asks for. The Pin button adds one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np

from .. import progress, quaternions
from ..arrays import Bools, Floats, Ints, frames_from, norm, runs, transform
from ..body import followers, legs
from ..body.anatomy import anatomy_of
from ..body.binding import binding_of, on_bound_skeleton
from ..body.controls import ControlRig
from ..body.deforming import body_for, on_deforming_body
from ..errors import IKError
from ..geometry.solid import Furnished
from ..outcome import Outcome, Reason
from ..pinning.part import Part, part_of
from ..pinning.reaching import FULL, SOUND, Reach
from ..pinning.spots import Laying, solid_of
from ..pose import Pose
from ..scene import Scene
from ..settings import BoneName, Factor, Flag, Meshes, Picker
from ..values import GroundChoice, Number, Place, Target

WINDOW, MARGIN = 600, 30  # frames that are solved at once, and those to either side that are solved with them
LETTING_GO = 0.2  # seconds in which a part that rests is freed to go with a lean


@dataclass(frozen=True)
class Contact:
    """Pin any part of the body to a place or a surface. The body leans to get there, and its feet stay"""

    type_name: ClassVar[str] = "contact"
    whole_clip: ClassVar[bool] = True
    solves_deforming_body: ClassVar[bool] = True
    reads_skins: ClassVar[bool] = True
    fades_itself: ClassVar[bool] = True

    bone: Annotated[str, BoneName("Part that is pinned, such as a hand, a knee or the hips")]
    target: Annotated[
        Place | None, Picker("Where it goes. Without one it stays where it is, or finds its own spot on the surface")
    ] = None
    surface: Annotated[str, Meshes("What its skin rests on. A palm or a sole lies flat, and fingers close on it")] = ""
    match_rotation: Annotated[
        Number, Factor("How far it takes the target's rotation. On a surface, the tips point along the target's Y")
    ] = 0.0
    slide: Annotated[bool, Flag("On a surface and without a target, it goes along with the body")] = False

    @property
    def ground_choice(self) -> GroundChoice | None:
        return GroundChoice(self.surface, touch=self.surface) if self.surface else None

    @property
    def drafts_a_frame(self) -> bool:
        return not self.surface

    def on_controls(self, controls: ControlRig) -> Self:
        return replace(self, bone=controls.joint_name(self.bone))

    @on_deforming_body
    @on_bound_skeleton
    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        part, shares = self._part(pose, scene), _shares(scene)
        tipped, point = legs.with_tips(pose, part.anatomy.tips), part.pad[:3, 3] if self.surface else np.zeros(3)
        solved, targets, depths = tipped.precise().copy(), np.zeros((len(pose), 3)), np.zeros(len(pose))
        for at, used, reach in self._windows(part, tipped, scene):
            with progress.part(int(at[0]) // WINDOW, len(pose) // WINDOW + 1):
                result, own = reach.solved(), at[used]
            solved.translation[own], solved.rotation[own] = result.pose.translation[used], result.pose.rotation[used]
            targets[own], depths[own] = result.targets[used], result.depths[used]
        solved = solved.of_first(pose.skeleton)
        followers.follow(solved, scene.learnt("followers", lambda: followers.following(pose)))

        is_held = (shares > 0) & (shares >= FULL * shares.max())  # the way there is no aim, so it cannot be missed

        def tip(final: Pose) -> Floats:
            return transform(final.world_matrices([part.bone])[:, 0], point)

        def gap(final: Pose) -> Floats:
            misses = tip(final) - targets
            if self.target is not None:  # it may ride on the body itself
                misses -= (scene.locate(self.target, final) - scene.locate(self.target, pose))[:, :3, 3]
            return np.asarray(np.maximum(norm(misses) * is_held, depths))

        missed = gap(solved)
        is_short = missed > SOUND * part.anatomy.size
        reasons = np.select([depths > 0, is_short], [Reason.INSIDE_THE_SET, Reason.OUT_OF_REACH], Reason.REACHED)
        places = {"tip": tip(solved), "target": np.where(is_held[:, None], targets, tip(solved))}
        return solved, Outcome(missed, reasons, places=places, gap=gap, tip=tip, held={self.bone: np.ones(len(pose))})

    def _windows(self, part: Part, pose: Pose, scene: Scene) -> Iterator[tuple[Ints, Bools, Reach]]:
        """The frames to solve at once, and those of them whose result is used. Others have no influence."""
        shares, kept = _shares(scene), self._kept(pose, scene)
        turning = scene.sample(part.lies_flat if self.surface else 1.0 if self.target is None else self.match_rotation)
        for span in runs(frames_from(shares > 0) <= 2) if shares.any() else ():
            frames = np.arange(span.start, span.stop)
            places, laying = self._places(part, pose, scene, frames)
            for start in range(0, len(frames), WINDOW):
                own = slice(max(start - MARGIN, 0), start + WINDOW + MARGIN)
                at, given = frames[own], pose[frames[own]].precise()
                stays = {bone: each[at] for bone, each in kept.items()}
                reach = Reach(given, part, places[own], shares[at], turning[at], stays, scene.step)
                if laying:
                    reach = reach.on(replace(laying, pose=given, frames=at))
                yield at, (at >= frames[start]) & (at < frames[start] + WINDOW) & (shares[at] > 0), reach

    def places(self, pose: Pose, scene: Scene) -> Floats:
        """The world matrices `(frames, 4, 4)` of a target that would hold it as it is held without one."""
        if body := body_for(self, pose, scene):
            pose, scene = body.applied(pose), replace(scene, skin=body.skin)
        if binding := binding_of(pose, scene.skin):
            pose, scene = binding.applied(pose), replace(scene, skin=binding.skin)
        part = self._part(pose, scene)
        return self._places(part, legs.with_tips(pose, part.anatomy.tips), scene, np.arange(len(pose)))[0]

    def _part(self, pose: Pose, scene: Scene) -> Part:
        def learn() -> Part:
            bone, anatomy = pose.skeleton.index(self.bone), anatomy_of(pose, scene.skin, needs_legs=False)
            return part_of(legs.with_tips(pose, anatomy.tips), anatomy, scene.skin, bone)

        return scene.learnt(("part", self.bone), learn)

    def _kept(self, pose: Pose, scene: Scene) -> dict[int, Floats]:
        """What the entries above hold, and the bone that carries the target."""
        frames, held = scene.learnt("held", lambda: (scene.frames, dict(scene.held)))
        kept, step = {}, (frames[-1] - frames[0]) / max(len(frames) - 1, 1) / scene.fps
        for name, each in held.items():
            eased = 1 - frames_from(each > FULL) * step / LETTING_GO if (each > FULL).any() else each
            kept[name] = np.interp(scene.frames, frames, np.maximum(each, eased))
        if isinstance(self.target, Target):
            kept[scene.carrier_of(self.target, pose)] = np.ones(len(pose))
        return {pose.skeleton.index(name): each for name, each in kept.items() if name in pose.skeleton.names}

    def _places(self, part: Part, pose: Pose, scene: Scene, at: Ints) -> tuple[Floats, Laying | None]:
        """On the frames `at`: the matrices of the bone, or of its spots on the surface."""
        shares, own = _shares(scene)[at], pose[at].precise()
        held = np.flatnonzero(shares >= FULL * shares.max())
        places = None if self.target is None else quaternions.rigid_part(scene.locate(self.target, pose)[at])
        first = quaternions.rigid_part(own[held[:1]].world_matrices([part.bone])[:, 0])
        if (choice := self.ground_choice) is None:
            if places is None:  # a draft of some frames may not have the first
                known = scene.learnt(("anchors", self.bone), dict[float, Floats])
                first = known.get(scene.frames[at[held[0]]], first)
                known |= dict.fromkeys(scene.frames[at].tolist(), first)
            return first.repeat(len(at), 0) if places is None else places, None
        if not isinstance(ground := scene.grounds.get(choice), Furnished):
            raise IKError(f'the scene has no surface "{self.surface}". Pick an object or collection with a mesh.')
        near = (own.world_matrices([part.bone])[:, 0] if places is None else places)[held, :3, 3]
        laying = Laying(part, solid_of(ground, near, int(at[held[0]]), part.anatomy.size), own, at)
        if places is None and self.slide:
            places = laying.sliding(held, scene.step)
        elif places is None or not scene.sample(self.match_rotation).any():
            places = laying.found(held, None if places is None else places[:, :3, 3])
        return laying.laid(places), laying


def _shares(scene: Scene) -> Floats:
    return scene.sample(1.0) if scene.influence is None else scene.influence
