"""The page at `/`, in Chromium, on a service that wants a key."""

import ast
import json
import os
import subprocess

import pytest

from markova_client.bodies import FILE_TYPES
from tests.manual import ROOT, RUNNERS
from tests.server import serving
from tests.service.support import ENDLESS, MACHINE, answer, created, learn, rows

KEY = "a-long-enough-secret-for-the-page"
# Text that means something to HTML, a shell, a query, JSON or Python
AWKWARD = '<img src=x> it\'s "$(exit 1)" `x` & \\ / null 😀'
MODEL = {"transitions": rows([tuple(AWKWARD if cell == "worn" else cell for cell in row) for row in MACHINE])}
CSV = "from,action,next_state,probability,reward\n" + "".join(",".join(map(str, row)) + "\n" for row in MACHINE)


@pytest.fixture(scope="module")
def keyed(new_database):
    with serving(job_workers=1, api_keys=f"ann:{KEY}", **new_database()) as running:
        yield running


@pytest.fixture
def page(tab, keyed):
    """The page, with the key given. Afterwards it must have kept to its own service and its policy."""
    urls, errors = [], []
    tab.on("request", lambda request: urls.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    tab.set_default_timeout(90_000)
    tab.goto(keyed.url)
    tab.wait_for_selector("#key:focus")
    tab.keyboard.type(KEY)
    tab.keyboard.press("Enter")
    tab.wait_for_selector("#example:focus")
    yield tab
    assert not errors
    assert all(url.startswith((keyed.url, "data:", "blob:")) and KEY not in url for url in urls)
    assert KEY not in tab.content()


def write(page, request, operation="Solve"):
    page.fill("#text", request if isinstance(request, str) else json.dumps(request, indent=1))
    page.locator("#operations").get_by_text(operation).click()


def report(page):
    main = page.frame_locator("iframe").locator("main")
    main.wait_for()
    return main


def choose(page, name, text):
    page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": text.encode()})
    page.wait_for_selector(f"option:checked:text-is({json.dumps(name)})", state="attached")


def selection(page):
    return page.locator("#text").evaluate("text => text.value.slice(text.selectionStart, text.selectionEnd)")


def run_both(page, folder):
    """What the page's command and its program print, each as a result."""
    environment = os.environ | {"MARKOVA_API_KEY": KEY, "no_proxy": "*"}
    printed = [
        subprocess.check_output([*RUNNERS[language], page.text_content(shown)], cwd=folder, env=environment, text=True)
        for language, shown in (("sh", "#curl"), ("python", "#python"))
    ]
    return json.loads(printed[0]), ast.literal_eval(printed[1])


def test_an_example_runs_by_keyboard_at_a_phones_width(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.keyboard.press("Home")
    assert page.input_value("#text") == (ROOT / "openapi/examples/forest.json").read_text()
    for stop in "#file", "#text", "[value=solve]", "#run":
        page.keyboard.press("Tab")
        assert page.locator(f"{stop}:focus").count() == 1
    page.keyboard.press("Enter")
    assert "26.24" in report(page).inner_text()
    assert page.wait_for_selector("#result-title:focus").bounding_box()["y"] < 100
    assert report(page).evaluate("main => getComputedStyle(main.querySelector('.card')).borderRadius") != "0px"
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("iframe").bounding_box()["height"] > report(page).bounding_box()["height"]
    with page.expect_download() as saved:
        page.get_by_text("Save the report").click()
    assert saved.value.path().read_text().startswith("<!doctype html>")
    page.emulate_media(media="print")
    assert (page.is_visible("#request"), page.is_visible("iframe")) == (False, True)


def test_each_fault_is_shown_at_its_place(page):
    write(page, {"model": {"builtin": "forest"}, "discount": 7, f"a/{AWKWARD}": 1})
    page.press("#text", "Control+Enter")
    page.get_by_role("button", name="Line 5").click()
    assert selection(page) == '"discount": 7'
    assert page.locator("#lines mark").count() == page.locator("#faults li").count() == 2
    assert "<img src=x>" in page.inner_text("#faults")
    assert page.locator("#faults img, #lines img").count() == 0

    write(page, '{"model": {"builtin": "forest"},\n "discount": 0.9,\n oops}')
    page.click("#run")
    page.get_by_role("button", name="Line 3").click()
    assert selection(page) == "oops}"

    choose(page, "wrong.csv", CSV.replace("from", "state").replace("-3", "much"))
    page.click("#run")
    page.get_by_text("wrong.csv, line 5").wait_for()
    assert page.inner_text("#faults code") == "worn,repair,good,1,much"


@pytest.mark.parametrize(
    ("operation", "options", "field", "expected"),
    [
        ("Evaluate", {"policy": {"good": "run", AWKWARD: "repair"}, "average": False, "at": None}, "values", [18, 6]),
        ("Learn", {"method": "sarsa", "lambda": 0.5, "steps": 5000, "seed": 2**63 + 1}, "seed", 2**63 + 1),
    ],
)
def test_the_command_and_the_program_run(page, tmp_path, operation, options, field, expected):
    write(page, json.dumps({"model": MODEL, "discount": 0.5, **options}, indent=1).replace("/", "\\/"), operation)
    for result in run_both(page, tmp_path):
        assert result["states"] == ["good", AWKWARD]
        assert result[field] == (expected if field == "seed" else pytest.approx(expected))


def test_a_file_is_sent_with_its_options(page, tmp_path):
    name = 'it\'s $(my) "model" -1.csv'
    (tmp_path / name).write_text(CSV)
    choose(page, name, CSV)
    write(page, {"discount": 0.5, "columns": {"state": "from"}, "start": {"worn": 1}, "at": ["worn", "good"]})
    page.click("#run")
    assert "repair" in report(page).inner_text()
    for result in run_both(page, tmp_path):
        assert (result["values"], result["start_value"]) == (pytest.approx([6, 18]), pytest.approx(6))
    assert page.evaluate("import('./page/request.js').then(module => module.FILE_TYPES)") == FILE_TYPES


def test_a_log_is_learned_from_as_a_file(page, tmp_path):
    log = "condition,action,reward,next_state,note\n" + "on,low,1,on,a\non,high,3,on,b\n" * 20
    (tmp_path / "log.csv").write_text(log)
    choose(page, "log.csv", log.replace("3", "much", 1))
    write(page, {"discount": 0.5, "columns": {"state": "condition"}}, "Learn")
    page.check("#is-log")
    page.click("#run")
    page.get_by_text("log.csv, line 3").wait_for()
    for result in run_both(page, tmp_path):
        assert (result["policy"], result["ignored_columns"]) == (["high"], ["note"])
        assert result["values"] == pytest.approx([6], abs=1e-4)


def test_a_model_in_json_is_edited_and_simulated(page):
    choose(page, "machine.json", json.dumps(MODEL | {"start": AWKWARD}))
    request = json.loads(page.input_value("#text"))
    write(page, request | {"discount": 1, "horizon": 7, "policy_rule": {"action": "'run'"}}, "Simulate")
    page.click("#run")
    assert report(page).locator(".worth b").first.inner_text() == "7"


def test_a_comparison_runs_in_all_three_ways(page, tmp_path):
    write(
        page,
        {
            "model": MODEL | {"start": "good"},
            "discount": 0.5,
            "policies": {AWKWARD: {"policy_rule": {"action": "'run'"}}},
        },
        "Compare",
    )
    page.click("#run")
    assert "<img src=x>" in report(page).inner_text()
    for result in run_both(page, tmp_path):
        assert [row["start_value"] for row in result["rows"]] == pytest.approx([18, (12 + 2 / 4) / 0.75])


def test_jobs_are_told_apart_followed_cancelled_and_overlaid(page, keyed):
    with keyed.client(KEY) as api:
        job = created(
            learn(api, {"builtin": "forest", "parameters": {"fire_probability": 0.25}}, method="sarsa", seed=3)
        )
        listed = answer(api.get("/v1/jobs"))["items"][0]
    assert (listed["id"], listed["method"], listed["options"]) == (
        job,
        "sarsa",
        {"discount": 0.5, "steps": 1000, "seed": 3},
    )
    assert listed["model"] == {"name": "forest", "id": None, "state_count": 3, "parameters": {"fire_probability": 0.25}}

    write(page, ENDLESS)
    page.click("#run")
    endless = page.locator("#jobs li", has_text="value_iteration")
    endless.locator("progress").wait_for()
    endless.get_by_role("button", name="Cancel").click()
    endless.get_by_text("Cancelled").wait_for()
    assert "value_iteration" in report(page).inner_text()

    learned = page.locator("#jobs li", has_text="fire_probability 0.25")
    learned.get_by_role("button", name="Open").click()
    report(page).get_by_text("sarsa").first.wait_for()
    for row in learned, endless:
        row.get_by_role("checkbox").check()
    page.click("#overlay")
    report(page).get_by_text("value_iteration").first.wait_for()
    assert "sarsa" in report(page).inner_text()

    page.click("#forget-key")
    page.wait_for_selector("#key:focus")
    assert page.locator("#jobs li, iframe").count() == 0
    page.keyboard.type("wrong\n")
    page.get_by_text("does not know that key").wait_for()


def test_the_page_offers_the_whole_gallery_under_a_strict_policy(keyed):
    api = keyed.client()
    policy = api.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    offered = {example["text"] for example in answer(api.get("/page/examples.json"))}
    assert offered >= {path.read_text() for path in (ROOT / "openapi/examples").glob("*.json")}
    assert api.get("/page/examples.py").status_code == 404
