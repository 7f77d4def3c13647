"""Curve objects as the core's `Curve`, with their hooks, shape keys and keys."""

from typing import Any

import bpy
import numpy as np

from ...core import Curve, IKError, curve
from ...core.arrays import Floats, norm, transform
from . import evaluating, read


def read_curve(thing: Any, frames: Floats) -> Curve:
    """The object's first spline."""
    if thing.type != "CURVE" or not thing.data.splines:
        raise IKError(f'"{thing.name}" is not a curve, or is empty. Pick a Bezier, NURBS or poly curve.')
    spline = thing.data.splines[0]
    with evaluating.evaluated([thing]):
        if thing.modifiers or thing.data.animation_data or thing.data.shape_keys:
            controls = evaluating.step(frames, lambda depsgraph: _controls(thing, depsgraph))
        else:
            controls = _controls(thing, bpy.context.evaluated_depsgraph_get())[None]
    closed = spline.use_cyclic_u
    if controls.shape[1] < 2:
        raise IKError(f'the curve "{thing.name}" has only one point. Extrude it in Edit Mode.')
    if spline.type == "BEZIER":
        knots, tilts = controls[..., 3:6], controls[..., 9:]
        points = curve.bezier(controls[..., :3], knots, controls[..., 6:9], closed)
        samples = np.concatenate([points, curve.bezier(tilts, tilts, tilts, closed)], axis=-1)
    elif spline.type == "NURBS":
        samples = curve.nurbs(
            controls[..., [0, 1, 2, 4]],
            controls[..., 3],
            spline.order_u,
            closed,
            spline.use_endpoint_u,
            spline.use_bezier_u,
        )
    else:
        samples = np.concatenate([controls, controls[:, : int(closed)]], axis=1)[..., [0, 1, 2, 4]]

    (to_world,) = read.read_places([(thing, "")], frames)
    to_world = to_world if np.ptp(to_world, axis=0).any() else to_world[:1]
    points = transform(to_world[:, None], samples[..., :3])
    if not norm(np.diff(points, axis=1)).sum(1).min() > 0:
        raise IKError(f'the curve "{thing.name}" has no length. Move its points apart.')
    return Curve(points, np.broadcast_to(samples[..., 3], points.shape[:-1]), closed)


def _controls(thing: Any, depsgraph: Any) -> Floats:
    """A row for each control point: Bezier handles and knot, or a weighted point; then the tilt."""
    evaluated = thing.evaluated_get(depsgraph)
    try:
        spline = evaluated.to_curve(depsgraph, apply_modifiers=True).splines[0]
        rows = [(*each.handle_left, *each.co, *each.handle_right, each.tilt) for each in spline.bezier_points]
        return np.array(rows or [(*each.co, each.tilt) for each in spline.points])
    finally:
        evaluated.to_curve_clear()
