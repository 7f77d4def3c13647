"""Using a rig's stack on clips other than the one that it was worked on."""

from dataclasses import replace
from typing import Any

from ...core import FootPlant, Keys, Stack
from ...core.errors import listing
from .. import compat
from ..scene import clips, gather
from ..storage import actions
from ..storage.objects import MADE


class Tailoring:
    """Pins, targets baked from a clip, contact keys and footprints fit that clip alone. Make this while it plays."""

    def __init__(self, rig: Any) -> None:
        source = actions.source_of(actions.playing_bake(rig))
        self._clip = source.action if source else rig.animation_data and rig.animation_data.action
        self._keyed = {curve.data_path for curve in clips.setting_curves(rig)}

    def for_clip(self, rig: Any, stack: Stack, clip: Any) -> tuple[Stack, list[str]]:
        """The stored `stack`, as read while `clip` plays, without what belongs to the other; and a warning of that."""
        if clip is None or clip == self._clip:
            return stack, []
        entries, left_out = [], []
        for number, entry in enumerate(stack.entries):
            faded = f"ik_stack.entries[{number}].influence" in self._keyed and not isinstance(entry.influence, Keys)
            if isinstance(planting := entry.constraint, FootPlant):
                legs = tuple(
                    leg if isinstance(leg.contact, Keys) else replace(leg, contact=0.0) for leg in planting.legs
                )
                touches = tuple(each for each in planting.touches if isinstance(each.contact, Keys))
                keyed = f"ik_stack.entries[{number}].foot_plant.sliding" in self._keyed
                sliding = 0.0 if keyed and not isinstance(planting.sliding, Keys) else planting.sliding
                fitted = replace(planting, legs=legs, footprints=(), touches=touches, sliding=sliding)
                entry = replace(entry, constraint=fitted)
                entry = replace(entry, influence=1.0) if faded else entry
            elif faded or any(
                each.get(MADE) and compat.curves(each) for each in gather.referred(entry.constraint, rig)
            ):
                left_out += [] if entry.mute else [entry.name or entry.constraint.type_name]
                entry = replace(entry, mute=True)
            entries.append(entry)
        warning = f"Left out of the other clips, since their keys were made for one: {listing(left_out)}."
        return replace(stack, entries=tuple(entries)), [warning] * bool(left_out)
