"""Write docs/reference.md and ik_addon/blender/storage/schema.json from the settings that each type declares."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from ik_addon.blender.storage import schema  # noqa: E402
from ik_addon.core import Entry, Joint, settings  # noqa: E402
from ik_addon.core.constraints import BUILT_IN  # noqa: E402

INTRODUCTION = """# Reference

Every recipe key, which is also the setting's name in the panel and in Python. Angles are in degrees here, and in
radians in Python. `python scripts/reference.py` writes this page."""


def page() -> str:
    sections = [("Every constraint", "", Entry), *((f"`{kind.type_name}`", kind.__doc__, kind) for kind in BUILT_IN)]
    sections.append(("`[[joint]]`", Joint.__doc__, Joint))
    listed = (setting.kind for _, _, group in sections for setting in settings.declared(group))
    items = dict.fromkeys(kind.group for kind in listed if isinstance(kind, settings.Items))
    sections += [(group.__name__, "", group) for group in items]
    parts = [INTRODUCTION]
    for title, summary, group in sections:
        parts += [f"## {title}", *([f"{summary}."] if summary else []), "\n".join(_rows(group))]
    return "\n\n".join(parts) + "\n"


def _rows(group: type) -> Iterator[str]:
    yield from ("| key | default | meaning |", "|---|---|---|")
    for setting in settings.declared(group):
        kind, meaning = setting.kind, f"{setting.kind.help}."
        if isinstance(kind, settings.Choice):
            meaning += "".join(f" `{name}`: {text}." for name, text in kind.options)
        elif isinstance(kind, settings.Items):
            meaning += f" A list of [{kind.group.__name__}](#{kind.group.__name__.lower()})."
        if setting.required or setting.default in (None, "", ()):
            default = "required" if setting.required else ""
        else:
            default = f"`{json.dumps(kind.write(setting.default))}`"
        yield f"| `{setting.name}` | {default} | {meaning} |"


if __name__ == "__main__":
    (ROOT / "docs" / "reference.md").write_text(page(), encoding="utf-8")
    (ROOT / "ik_addon" / "blender" / "storage" / "schema.json").write_text(schema.built_in(), encoding="utf-8")
