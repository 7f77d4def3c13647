"""Report files."""

from pathlib import Path

from ..core.drafts import save
from ..formats import report_page, report_table
from .calls import Result

REPORTS = {".json": report_table.as_json, ".csv": report_table.as_csv, ".html": report_page.as_html}
PLOTTING = (".json", ".html")


def write(path: Path, results: list[Result]) -> None:
    save(path, REPORTS[path.suffix.lower()](results))
