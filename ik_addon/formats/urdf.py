"""URDF robot descriptions: links, joints and visible shapes."""

import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from ..core import files, quaternions
from ..core.arrays import Floats, norm
from ..core.errors import IKError, suggestion, within
from ..core.robots.description import Part, Shape

MAX_BYTES, MAX_LINKS = 64 * 2**20, 4096
MACROS = "it has xacro macros. Expand them first, with xacro."
NO_TREE = "its links do not form one tree. Give every link but the base exactly one joint above it."
KINDS = {
    "revolute": "revolute",
    "continuous": "revolute",
    "prismatic": "prismatic",
    "fixed": "fixed",
    "floating": "fixed",
    "planar": "fixed",
}


def load(path: Path) -> tuple[str, list[Part]]:
    with within(path.name):
        return parse(files.read_text(path, MAX_BYTES, "a URDF"))


def parse(text: str) -> tuple[str, list[Part]]:
    """The robot's name and its parts."""
    if "<!ENTITY" in text:
        raise IKError("it has entities. Expand them first, for example with xmllint --noent.")
    try:
        robot = ElementTree.fromstring(re.sub(r"^\s*<\?xml.*?\?>", "", text))
    except (ElementTree.ParseError, ValueError) as error:
        raise IKError(MACROS if "<xacro:" in text else f"not valid XML: {error}. Export it again.") from None
    for element in robot.iter():
        namespace, _, element.tag = element.tag.rpartition("}")
        if "xacro" in namespace:
            raise IKError(MACROS)
    links = {each.get("name", ""): each for each in robot.findall("link")}
    if robot.tag != "robot" or not 0 < len(links) <= MAX_LINKS:
        raise IKError(f"expected a <robot> with 1 to {MAX_LINKS} links. Check that this is a URDF.")
    for kind in ("link", "joint"):
        for name, count in Counter(each.get("name", "") for each in robot.findall(kind)).items():
            if count > 1 or not name:
                raise IKError(f'a {kind} has no name, or shares "{name}" with another. Give each its own.')
    below: dict[str, list[tuple[str, Element]]] = {name: [] for name in links}
    for joint in robot.findall("joint"):
        parent, child = (_attribute(joint, end, "link", "") for end in ("parent", "child"))
        for name in {parent, child} - set(links):
            raise IKError(
                f'joint "{joint.get("name")}" names the link "{name}", which is missing. {suggestion(name, links)}'
            )
        below[parent].append((child, joint))
    children = [child for listed in below.values() for child, _ in listed]
    bases = set(links) - set(children)
    if len(bases) != 1 or len(set(children)) < len(children):
        raise IKError(NO_TREE)

    base = bases.pop()
    parts = [Part(base, -1, np.eye(4), shapes=_shapes(links[base]))]
    for index, part in enumerate(parts):  # grows as it is walked
        for name, joint in below[part.name]:
            with within(f'joint "{joint.get("name")}"'):
                parts.append(_part(name, index, part.place @ _origin(joint), joint, _shapes(links[name])))
    if len(parts) < len(links):  # the others form a ring
        raise IKError(NO_TREE)
    return robot.get("name") or "Robot", parts


def _part(name: str, parent: int, place: Floats, joint: Element, shapes: tuple[Shape, ...]) -> Part:
    written = joint.get("type", "").strip().lower()
    if written not in KINDS:
        raise IKError(f'there is no joint type "{written}". {suggestion(written, KINDS)}')
    if KINDS[written] == "fixed":
        return Part(name, parent, place, shapes=shapes)
    axis = _numbers(_attribute(joint, "axis", "xyz", "1 0 0"), 3)
    low, high, speed = (
        float(_numbers(_attribute(joint, "limit", key, "0"), 1)[0]) for key in ("lower", "upper", "velocity")
    )
    if not norm(axis) > 1e-9 or (low > high and written != "continuous"):
        raise IKError("its axis is zero, or its lower limit is above its upper. Correct it.")
    is_free = (
        written == "continuous"
        or joint.find("limit") is None
        or (written == "revolute" and max(-low, high) > 2 * np.pi)
    )
    return Part(
        name,
        parent,
        place,
        joint.get("name", name),
        KINDS[written],
        axis,
        None if is_free else (low, high),
        abs(speed),
        shapes,
    )


def _shapes(link: Element) -> tuple[Shape, ...]:
    shapes = []
    for visual in (*link.findall("visual"), *link.findall("collision")):
        for shape in visual.findall("geometry/*"):
            width, length = (_numbers(shape.get(key, "0"), 1)[0] for key in ("radius", "length"))
            sizes = {"cylinder": [2 * width, 2 * width, length], "sphere": [2 * width] * 3}
            size = sizes.get(shape.tag) or _numbers(shape.get("size") or shape.get("scale") or "1 1 1", 3)
            # Collision shapes stand in for meshes that turn out to be missing.
            if shape.tag in ("box", "cylinder", "sphere") or (shape.tag == "mesh" and visual.tag == "visual"):
                shapes.append(Shape(shape.tag, _origin(visual) @ np.diag([*size, 1.0]), shape.get("filename", "")))
    return tuple(shapes)


def _origin(element: Element) -> Floats:
    place = np.eye(4)
    angles, place[:3, 3] = (_numbers(_attribute(element, "origin", key, "0 0 0"), 3) for key in ("rpy", "xyz"))
    place[:3, :3] = quaternions.to_matrix(quaternions.from_euler(angles, "XYZ"))
    return place


def _attribute(element: Element, tag: str, name: str, default: str) -> str:
    child = element.find(tag)
    return default if child is None else child.get(name, default)


def _numbers(text: str, count: int) -> Floats:
    try:
        numbers = np.array([float(each.replace(",", ".")) for each in text.split()])
    except ValueError:
        numbers = np.zeros(0)
    if len(numbers) != count or not (np.abs(numbers) < 1e30).all():
        raise IKError(f'expected {count} numbers with spaces between them, not "{text[:60]}". Correct it.')
    return numbers
