"""A clip's frame rate, length and speed."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from .. import sizes
from ..arrays import norm
from ..errors import IKError
from ..locomotion import walk
from ..outcome import Outcome
from ..pose import Pose
from ..recut import Recut, played_at, restaged
from ..scene import Scene
from ..settings import Quantity
from ..values import Keys, Number

MAX_RATE = 1000


@dataclass(frozen=True)
class Retime:
    """Give the clip another frame rate, or play it faster or slower to a length or a speed"""

    type_name: ClassVar[str] = "retime"
    whole_clip: ClassVar[bool] = True
    reads_skins: ClassVar[bool] = True
    changes_lengths: ClassVar[bool] = True
    cuts_clip: ClassVar[bool] = True

    fps: Annotated[Number, Quantity("Keys in a second; zero for as many as the clip has", high=MAX_RATE)] = 0.0
    length: Annotated[Number, Quantity("Seconds that the clip takes; zero to leave that")] = 0.0
    speed: Annotated[Number, Quantity("World units that it covers in a second; zero to leave that")] = 0.0

    def validate(self) -> None:
        if any(isinstance(each, Keys) for each in (self.fps, self.length, self.speed)):
            raise IKError("a clip has one rate, length and speed. Give each as a number, without keys.")
        if self.length and self.speed:
            raise IKError("a length and a speed would each decide how fast it plays. Set one of them to zero.")

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        """The pose that is returned is on the input's frames, for the preview. The recut has the new ones."""
        fps, length, speed = (float(scene.sample(each)[0]) for each in (self.fps, self.length, self.speed))
        last, own = len(pose) - 1, (len(pose) - 1) * scene.step
        if not last:
            return pose.copy(), Outcome.reached(1)
        if speed:
            own_speed = float(norm(walk.velocity(pose, scene.skin, scene.step)))
            if not own_speed:
                raise IKError("the clip goes nowhere, so it has no speed to change. Give a length in place of that.")
            length = own * own_speed / speed
        length = length or own
        count = max(round(length * (fps or 1 / scene.step)), 1)
        sizes.check_frames(count + 1, len(pose.skeleton), "the retimed clip", "give a lower rate or a shorter length")
        length = count / fps if fps else length
        times = np.linspace(0, last, count + 1)
        frames = round(scene.frames[0]) + np.linspace(0, length * scene.fps, count + 1)
        shown = played_at(pose, np.minimum(np.arange(len(pose)) * own / length, last))
        note = f"It takes {length:.3f} s in {count} frames, and plays {own / length:.3g} times as fast."
        recut = Recut(played_at(pose, times), frames, times)
        return restaged(shown, pose.to_world), replace(Outcome.reached(len(pose)), notes=(note,), recut=recut)
