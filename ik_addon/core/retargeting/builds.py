"""What retargeting knows of each of its two rigs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body import humanoid
from ..body.binding import Binding, binding_of
from ..body.figure import Figure, figure_of
from ..body.legs import with_tips
from ..body.reference import Reference, plain, reference_of
from ..body.volume import Volume, volume_of
from ..errors import IKError
from ..pose import Pose
from ..skeleton import Skeleton
from ..skin import Skin


@dataclass(frozen=True, eq=False)
class Build:
    figure: Figure | None  # None for both rigs if either has no legs
    reference: Reference
    skin: Skin | None
    binding: Binding | None
    refusal: str = ""  # why it has no figure

    @property
    def body(self) -> Figure:
        assert self.figure is not None
        return self.figure

    @cached_property
    def skeleton(self) -> Skeleton:
        """That of the `binding`, without tips."""
        tipped = self.reference.pose.skeleton
        return tipped.only(range(len(tipped) - len(self.figure.anatomy.tips if self.figure else ())))

    def volume(self, soft_parts: str = "") -> Volume | None:
        return volume_of(self.figure, self.reference, self.skin, soft_parts) if self.figure else None

    def prepared(self, pose: Pose) -> Pose:
        """A pose of the rig, on the skeleton that retargeting works with."""
        return with_tips(
            self.binding.applied(pose) if self.binding else pose, self.figure.anatomy.tips if self.figure else ()
        )

    def restored(self, solved: Pose, given: Pose) -> Pose:
        """`solved` on the rig's own skeleton, as the pose that was `given` is."""
        if self.binding:
            return self.binding.undone(solved.of_first(self.binding.skeleton), given)
        return solved.of_first(given.skeleton)

    @property
    def centre(self) -> Floats:
        """Of its hip joints, in the reference pose."""
        return np.asarray(self.reference.places(self.body.of_legs(0)).mean(0))

    @property
    def stature(self) -> float:
        """From hip to ankle in the reference pose."""
        hips, ankles = (self.reference.places(self.body.of_legs(each)) for each in (0, -1))
        return float(np.linalg.norm(hips - ankles, axis=1).mean())


def builds_of(pose: Pose, skin: Skin | None, source: Pose, source_skin: Skin | None) -> tuple[Build, Build]:
    bindings = binding_of(pose, skin), binding_of(source, source_skin)
    rigs = [
        (binding.applied(clip), binding.skin, binding) if binding else (clip, flesh, None)
        for binding, clip, flesh in zip(bindings, (pose, source), (skin, source_skin), strict=True)
    ]
    try:
        figures = [figure_of(clip, flesh) for clip, flesh, _ in rigs]
    except IKError as error:
        own, other = (
            Build(None, plain(clip, humanoid.facing(clip.skeleton, clip.to_world[0])), flesh, binding, str(error))
            for clip, flesh, binding in rigs
        )
        return own, other
    own, other = (
        Build(figure, reference_of(with_tips(clip, figure.anatomy.tips), figure, learns), flesh, binding)
        for figure, (clip, flesh, binding), learns in zip(figures, rigs, (False, True), strict=True)
    )
    return own, other
