import csv
import io
from html.parser import HTMLParser

from ik_addon.formats import report_page, report_table

NAME = '=1+1, "<script>alert(1)</script>"'


def baked(source, slide):
    entry = {
        "constraint": "Feet",
        "outcome": "reached",
        "reached": True,
        "largest_miss_mm": 0.0,
        "before_mm": {"slide": 90.0 - slide},
        "after_mm": {"slide": slide},
        "notes": [],
    }
    foot = {
        "foot": NAME,
        "frames": [1, 2, 3, 4, 5],
        "sole_mm": [0, 0, 50, 0, 0],
        "ground_mm": [0, 0, None, 0, 0],
        "planted": [True, True, False, True, True],
    }
    return {"input": source, "clips": [{"action": NAME, "constraints": [entry], "warnings": [NAME], "feet": [foot]}]}


RESULTS = [baked("good", 1.0), {"input": "broken", "error": NAME}, baked("poor", 9.0)]


def test_the_table_ranks_the_worst_first_and_holds_no_formula():
    rows = list(csv.DictReader(io.StringIO(report_table.as_csv(RESULTS))))
    assert [(row["input"], row["slide_after_mm"]) for row in rows] == [
        ("broken", ""),
        ("poor", "9.00"),
        ("good", "1.00"),
    ]
    assert rows[0]["error"] == rows[1]["clip"] == rows[1]["remarks"] == f"'{NAME}"


def test_the_page_keeps_names_as_text_and_breaks_the_ground_where_there_is_none():
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes).get("class")))
    parser.handle_data = texts.append
    parser.feed(report_page.as_html(RESULTS))
    assert ("script", None) not in tags
    assert NAME in texts
    assert texts.index("broken") < texts.index("poor") < texts.index("good")
    assert [tags.count(each) for each in [("rect", None), ("polyline", "ground"), ("polyline", "sole")]] == [4, 4, 2]
