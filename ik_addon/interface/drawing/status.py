"""What an entry did: on this frame and over the clip, with the frames to look at and what to do there."""

import json
from typing import Any

import bpy

from ...blender.baking import summary
from ...blender.live.state import Solved, State
from ...blender.scene import gather
from ...core import FootPlant, Reason
from ...formats.report_table import LISTED, as_marked, in_itself, retargeted
from .text import draw_error, draw_text

WAYS_OUT = {
    Reason.OUT_OF_REACH: "Move the target closer.",
    Reason.NO_GROUND: "Pick the ground, or extend it under the feet.",
    Reason.JOINT_LIMIT: "Widen the Joint Limits, or move the target.",
    Reason.OUT_OF_ITERATIONS: "Raise Iterations, or try another solver.",
    Reason.OBSTACLE: "Move the target or the obstacle.",
    Reason.SOFT_REACH: "Lower Softness, or move the target closer.",
    Reason.SPEED_LIMIT: "Raise the limit, or slow the target.",
    Reason.LOOP_OPEN: "Check the loop's lengths and its joints' limits.",
    Reason.FADED_OUT: "Raise Influence on those frames.",
    Reason.MOVED_BY_A_LATER_ENTRY: "Move this entry below that one.",
    Reason.MOVED_BY_THE_RIG: "Mute the rig's own constraint on these bones.",
    Reason.MOVED_BY_KEY_REDUCTION: "Bake again with more keys.",
    Reason.DOUBTFUL_MAP: "Check the Pairs.",
    Reason.ENDS_UNLIKE: "Give other frames, or turn on Find.",
    Reason.SLIDING: "Press Key Contacts, and shorten that contact.",
    Reason.IN_THE_GROUND: "Pick furniture under Touch. Else move the ground, or put that bone in Leave Out.",
    Reason.SLIDE_KEPT_AS_MEANT: "If it is, key Sliding there. If not, turn on No Sliding, or set Trust to Steps.",
    Reason.HEIGHT_KEPT_AS_MEANT: "Add what the body stands on, pick a ladder under Touch, or key Airborne there.",
    Reason.INSIDE_THE_SET: "Move that object or the clip, or put the object in Ignore.",
    Reason.NO_WAY_THROUGH: "Lead the path around that object, or put it in Ignore.",
    Reason.NO_FOOTHOLD: "Lead the path around, or bridge the gap.",
    Reason.LEANING: "Turn on Show Reference, and check the Pairs.",
    Reason.OFF_THE_FLOOR: "Turn on Contacts, and check the hips' pair.",
    Reason.INSIDE_ITSELF: "Raise Arm Spacing, or name what may give under Soft Parts.",
    Reason.PULLED_APART: "Parent the loose bone to the body.",
}
FOR_FEET, FOR_FITTED = "Turn on Fit Steps, or press Move Footprint there.", "Press Move Footprint there."
LEVEL = " on a level floor"  # ends the names of a retarget's figures
FOR_CLIMBS = "Pick what the body climbs or sits on under Touch, or press Move Footprint there."
FOR_TOUCHED = "Move it nearer to where the clip has it."
FOR_HARM = "Watch it there. Key Contacts corrects what rests."
FOR_KEPT = "The input is kept there. To plant it anyway, turn off Guard under Advanced."


def status_now(preview: State, solved: Solved) -> tuple[str, bool] | None:
    """What the entry does on the present frame, and whether that is all that was asked."""
    if solved.report is None or preview.clip is None:
        return None
    outcome, scene = solved.draft or solved.report.outcome, bpy.context.scene
    (now,) = gather.at_frame(preview.clip.frames, scene.frame_current_final)
    at = 0 if solved.draft else now
    reason, distance = Reason(outcome.reasons[at]), outcome.missed[at] * scene.unit_settings.scale_length
    influence = solved.stage.scene.sample(solved.stage.entry.influence)[now]
    if reason == Reason.REACHED and influence < 1:
        return (f"Blended in by {influence:.0%}" if influence > 0 else "No influence on this frame"), True
    if reason in (Reason.REACHED, Reason.NO_GROUND, Reason.KEPT_AS_IT_WAS, Reason.DOUBTFUL_MAP, Reason.NO_FOOTHOLD):
        return reason.label.capitalize(), not reason
    return f"{summary.length(distance)} off: {reason.label}", False


def report_of(entry: Any, solved: Solved | None) -> dict[str, Any] | None:
    """Of the live solve, or else of the last bake."""
    return summary.as_data(solved.report) if solved and solved.report else json.loads(entry.report or "null")


def draw_status(layout: Any, entry: Any, solved: Solved | None, status: tuple[str, bool] | None) -> None:
    if solved and solved.error:
        draw_error(layout.box(), solved.error)
        return
    if entry.mute or (data := report_of(entry, solved)) is None:
        return
    box = layout.box()
    if status:
        draw_text(box, status[0], "CHECKMARK" if status[1] else "ERROR")
    elif data["reached"] or "look_at" not in data:
        draw_text(box, f"Clip: {data['outcome']}", "CHECKMARK" if data["reached"] else "INFO")
    if data["before_mm"]:
        figures = (
            (name.replace("_", " ").title(), f"{mm:.1f}", f"{data['after_mm'][name]:.1f}")
            for name, mm in data["before_mm"].items()
        )
        _draw_table(box, [("mm", "Before", "After"), *figures])
    _draw_figures(box, data.get("figures_mm", {}))
    if data.get("changed") is False and data["reached"]:
        draw_text(box, "Nothing is changed: planting would not make this clip better.", "INFO")
    for look in data.get("look_at", ()):
        _draw_look(box, look, advice(look, data, entry.foot_plant if entry.type == FootPlant.type_name else None))
    for sentence in as_marked(data):
        draw_text(box, f"{sentence[0].upper()}{sentence[1:]}.", "INFO")
    for sentence in (*retargeted(data | {"unmapped": []}), *in_itself(data)):
        draw_text(box, sentence, "ARMATURE_DATA")
    if unmapped := data.get("unmapped"):
        draw_text(box, f"Not mapped: {len(unmapped)}; see Pairs", "BONE_DATA")
    for note in data["notes"]:
        draw_text(box, note, "INFO")
    for warning in solved.warnings if solved else ():
        draw_text(box, warning, "ERROR", alert=True)


def draw_unmapped(layout: Any, data: dict[str, Any] | None) -> None:
    for sentence in retargeted({"unmapped": data.get("unmapped", [])}) if data else ():
        draw_text(layout, sentence, "BONE_DATA")


def draw_anatomy(layout: Any, data: dict[str, Any] | None) -> None:
    if data and (anatomy := data.get("anatomy")):
        touching = [part for part in data["parts_mm"] if part not in anatomy["feet"]]
        roles = {"Pelvis": anatomy["pelvis"], "Feet": anatomy["feet"], "Also on the ground": touching}
        sentences = (f"{role}: {', '.join(bones)}." for role, bones in roles.items() if bones)
        draw_text(layout, " ".join(sentences), "ARMATURE_DATA")


def _draw_figures(layout: Any, figures: dict[str, float]) -> None:
    named = {name.replace("_", " "): mm for name, mm in figures.items()}
    if level := {name.removesuffix(LEVEL): mm for name, mm in named.items() if name.endswith(LEVEL)}:
        rows = ((name.title(), f"{mm:.1f}") for name, mm in level.items())
        _draw_table(layout, [(LEVEL.strip().capitalize(), "mm"), *rows])
    for name in (each for each in named if not each.endswith(LEVEL)):
        draw_text(layout, f"{name[0].upper()}{name[1:]}: {named[name]:.3g} mm")


def _draw_table(layout: Any, rows: list[tuple[str, ...]]) -> None:
    table = layout.column(align=True)
    table.scale_y = 0.85
    for name, *cells in rows:
        row = table.split(factor=1 - 0.29 * len(cells))
        row.label(text=name)
        values = row.split()
        for cell in cells:
            right = values.row()
            right.alignment = "RIGHT"
            right.label(text=cell)


def advice(look: dict[str, Any], data: dict[str, Any], planting: Any) -> str:
    """What to do about one of a report's frames to look at."""
    # Fit Steps is for walking. It would take the rungs of a ladder for stairs.
    climbs = data.get("objects_mm") or any(
        each["cause"] == Reason.HEIGHT_KEPT_AS_MEANT.label for each in data["look_at"]
    )
    label, _, thing = look["cause"].partition(" (")
    reason = next((each for each in Reason if each.label == label), None)
    way_out = FOR_KEPT if look["input_kept"] else FOR_HARM if reason is None else WAYS_OUT.get(reason, "")
    if thing and reason in (Reason.OUT_OF_REACH, Reason.SLIDING):
        way_out = FOR_TOUCHED
    elif planting and reason == Reason.OUT_OF_REACH:
        way_out = FOR_CLIMBS if climbs else FOR_FITTED if planting.fit_steps else FOR_FEET
    return way_out


def _draw_look(layout: Any, look: dict[str, Any], way_out: str) -> None:
    by = f", by up to {summary.length(look['mm'] / 1000)}" * (look["mm"] >= 0.05)
    parts = f" ({', '.join(look['parts'][:2])})" if look.get("parts") else ""
    draw_text(layout, f"{look['cause'][0].upper()}{look['cause'][1:]}{parts}{by}. {way_out}", "ERROR")
    buttons = layout.grid_flow(columns=2, row_major=True, even_columns=True, align=True)
    for first, last in look["frames"][:LISTED]:
        text = f"{first:.0f}" + f" to {last:.0f}" * (round(last) > round(first))
        buttons.operator("ik_stack.go_to_frame", text=text, icon="TIME").frame = round(first)
    if more := look["frames"][LISTED:]:
        later = next((first for first, _ in more if first > bpy.context.scene.frame_current), more[0][0])
        buttons.operator("ik_stack.go_to_frame", text=f"{len(more)} more", icon="FRAME_NEXT").frame = round(later)
