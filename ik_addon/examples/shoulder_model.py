"""The closed-loop shoulder of Puchaud, Millan and Joseph (2026), in numpy alone: metres, X forward and Y up.

The dimensions are those of the thoracoscapular model of Seth, Dong, Matias and Delp (2019), as scaled to its
subject by Belli et al. (2023), CC BY 4.0.
"""

from typing import Any

import numpy as np

from ..core import Bone, Coordinate, FullBody, Joint, Loop, Marker, Skeleton, Stack, quaternions
from ..core.arrays import Floats, norm

STERNUM, RIBS = (0.006712286, 0.007072269, 0.027126699), (-0.031224595, -0.017655138, 0.074873670)
RADII = (0.0829975, 0.199991, 0.083001)
CONTACT, SOCKET = (-0.052143748, -0.037628216, -0.053471204), (-0.008324525, -0.032770447, 0.008593584)
ACROMION = {"clavicle": (-0.0378874, 0.018924, 0.135987), "scapula": (-0.0118287, 0.000106018, -0.0145474)}
WEIGHTS = {"thorax": 100.0, "humerus": 10.0, "scapula": 2.0}
MARKERS = {
    "gu": ("humerus", (0.011410078, 0.004713519, 0.010759686)),
    "centelbow": ("humerus", (0.001093860, -0.240965000, -0.009993860)),
    "EpL": ("humerus", (0.001637090, -0.242174000, 0.022923000)),
    "centpxt8": ("thorax", (-0.019455966, -0.161779480, 0.001003221)),
    "centijc7": ("thorax", (-0.044041200, 0.016634600, 0.0)),
    "ij": ("thorax", (0.004762393, -0.003327747, 0.000918139)),
    "ts": ("scapula", (-0.072045818, -0.002027705, -0.085861846)),
    "aa": ("scapula", (-0.022931306, 0.006743905, 0.022019006)),
    "ai": ("scapula", (-0.100585997, -0.112222020, -0.086944092)),
}
X, Y, Z = np.eye(3)


def _frame(turn: Floats, place: Any = (0.0, 0.0, 0.0)) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = quaternions.to_matrix(turn), place
    return matrix


# Each bone in the frame of its body in the model. The scapula's is the frame in which it touches the ribs.
BONES = {
    "thorax": _frame(quaternions.IDENTITY),
    "clavicle": _frame(quaternions.between(Y, np.array(ACROMION["clavicle"]))),
    "scapula": _frame(quaternions.from_euler(np.array([-0.5181, -1.1416, -0.2854]), "ZYX"), CONTACT),
    "humerus": _frame(quaternions.from_vector(np.pi * X)),
}


def skeleton() -> Skeleton:
    """At rest, every coordinate is zero."""
    touching = _frame(quaternions.from_vector(-1.07 * Y), RIBS) @ _frame(quaternions.IDENTITY, RADII[2] * Z)
    clavicle = _frame(quaternions.IDENTITY, STERNUM) @ BONES["clavicle"]
    humerus = touching @ np.linalg.inv(BONES["scapula"]) @ _frame(quaternions.IDENTITY, SOCKET) @ BONES["humerus"]
    bones = (
        Bone("thorax", -1, np.eye(4), 0.08),
        Bone("clavicle", 0, clavicle, float(norm(np.array(ACROMION["clavicle"])))),
        Bone("scapula", 0, touching, 0.06),
        Bone("humerus", 2, humerus, 0.24),
    )
    return Skeleton("Shoulder", bones)


def stack() -> Stack:
    def point(bone: str, place: Any) -> Any:
        return tuple((np.linalg.inv(BONES[bone]) @ [*place, 1.0])[:3].round(12).tolist())

    def turn(bone: str, name: str, axis: Any, default: float, ends: tuple[float, float] | None = None) -> Coordinate:
        own: Any = tuple((axis @ BONES[bone][:3, :3]).round(12).tolist())
        return Coordinate(name, own, range=ends, default=default)

    defaults = (0.069716559, -0.063169559, -0.182167081)
    thorax = [turn("thorax", f"ground_thorax_rot_{name}", np.eye(3)[k], defaults[k]) for k, name in enumerate("xyz")]
    thorax += [
        Coordinate(f"ground_thorax_t{name}", point("thorax", axis), slides=True)
        for name, axis in zip("xyz", np.eye(3), strict=True)
    ]
    clavicle = (
        turn("clavicle", "clav_prot", (0.0153, 0.9892987, -0.14509996), -0.299891745),
        turn("clavicle", "clav_elev", (-0.99447254, 0.0, -0.10499695), -0.064737253),
    )
    scapula = (
        Coordinate("scapula_abduction", default=-0.311561138),
        Coordinate("scapula_elevation", default=-0.050497871),
        Coordinate("scapula_upward_rot", default=0.208204912),
        Coordinate("scapula_winging", range=(-np.pi / 2, np.pi / 2), default=0.273585195),
    )
    humerus = (
        turn("humerus", "plane_elv", Y, 0.0),
        turn("humerus", "shoulder_elv", -X, 0.321633060),
        turn("humerus", "axial_rot", (-0.0846, 0.9947, -0.0584), 1.028831644),
    )
    joints = (
        Joint("thorax", kind="axes", coordinates=tuple(thorax)),
        Joint("clavicle", kind="axes", coordinates=clavicle),
        Joint("scapula", kind="ellipsoid", radii=RADII, coordinates=scapula),
        Joint("humerus", kind="axes", coordinates=humerus),
    )
    markers = tuple(Marker(bone, label, point(bone, place), WEIGHTS[bone]) for label, (bone, place) in MARKERS.items())
    loop = Loop("clavicle", "scapula", *(point(bone, place) for bone, place in ACROMION.items()))
    return Stack.of(FullBody(loops=(loop,), markers=markers), joints=joints)
