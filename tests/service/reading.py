"""Makes reports, and reads their pages as a person would."""

import html
import json
import re

import markova
from markova_service import reports
from markova_service.pipeline.planning import task_of
from markova_service.pipeline.uploads import Upload, read
from markova_service.schemas.planning import EvaluateRequest, SolveRequest
from markova_service.settings import Settings

MARKUP = ["<script>document.title='ran'</script>", '"><img src=x>', r"$\frac{$", "{{ 7 * 7 }}", "</svg>修理"]
PRICING = {"prices": [20, 12.5, 9], "demands": [{"mean": 2}, {"mean": 4}, {"mean": 7}]}


def builtin(name, **parameters):
    return {"builtin": name, "parameters": parameters}


def planned(model, **options):
    """The report data of a solve or, with a policy, of an evaluation."""
    schema = EvaluateRequest if any(name.startswith("policy") for name in options) else SolveRequest
    upload = Upload("application/json", bytearray(json.dumps({"model": model, **options}).encode()))
    task = task_of(read(upload, schema, Settings.model_construct()))
    return task.report_data(task.solve())


def learned(problem, reference=None, **options):
    run = markova.learning.start(problem, options)
    result = run.finish()
    return reports.summarise_learning(result, run, ({"model": reference} if reference else {}) | result.config)


def page(*data):
    """By way of the JSON that a job stores."""
    return reports.write([reports.read(each.model_dump_json().encode(), "succeeded") for each in data]).decode()


def text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup.rpartition("<body>")[2])).split())


def plots(markup):
    return list(map(html.unescape, re.findall(r'role="img" aria-label="([^"]*)"', markup)))


def plot(markup, title, number=0):
    return markup.split(f'role="img" aria-label="{title}"')[1 + number].partition("</figure>")[0]


def legend(markup):
    return {html.unescape(name): colour for colour, name in re.findall(r'background: (#\w+)"></i><bdi>(.*?)<', markup)}


def ticks(markup, axis):
    return list(map(html.unescape, re.findall(rf'<span class="{axis}(?: \w+)?" [^>]*>(.*?)</span>', markup)))


def table(markup, name="states"):
    """The cells of each row of the first such table, without its headings."""
    listed = markup.partition(f"listing {name}")[2].partition("</table>")[0].rpartition("</thead>")[2]
    return [list(map(text, re.findall("<t[hd][ >].*?</t[hd]>", row, re.S))) for row in listed.split("<tr")[1:]]


def shares(data):
    return {row.state: row.share for row in data.rows}
