"""Reports in a browser: on a phone, in print, and with users' text in them."""

import io

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import markova
from tests.service.reading import MARKUP, PRICING, builtin, learned, page, planned
from tests.service.support import MACHINE, columns

LONG = [f"Send_the_crew_of_the_northern_district_to_overhaul_pump_{letter}" for letter in "ABCDEFG"]

# The text that is too small, lies outside its card, is clipped, or covers another label of its plot
UNREADABLE = """() => {
  const faults = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), labels = [];
  while (walker.nextNode()) {
    const node = walker.currentNode, element = node.parentElement, range = new Range();
    if (!node.data.trim() || !element.checkVisibility()) continue;
    range.selectNode(node);
    const box = range.getBoundingClientRect();
    const card = (element.closest('.card') ?? document.body).getBoundingClientRect();
    const size = parseFloat(getComputedStyle(element).fontSize);
    if (element.closest('svg') || size < 11) faults.push(['small', node.data]);
    if (box.left < card.left || box.right > card.right) faults.push(['outside', node.data]);
    if (element.matches('.up, .across')) labels.push([box, node.data]);
  }
  labels.forEach(([a, text], at) => labels.slice(0, at).forEach(([b, other]) => {
    const covers = a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    if (covers) faults.push([text, other]);
  }));
  const root = document.documentElement;
  return root.scrollWidth > root.clientWidth ? [...faults, 'scrolls'] : faults;
}"""


@pytest.fixture(scope="module")
def pages():
    sites = {"state": {"site": {"values": LONG}, "x": {"max": 20}}, "action": {"job": {"values": LONG}}}
    plane = {"state": {"x": {"max": 20}, "y": {"max": 20}}, "action": {"n": {"min": -5, "max": 5}}}
    log = markova.from_log({"state": LONG * 9, "action": LONG[::-1] * 9, "cost": [1e9] * 63, "episode": [1] * 63})
    return [
        page(planned(builtin("pricing", **PRICING), horizon=20)),
        page(planned(sites | {"reward": "1e8 * x * (job == site)"}, discount=0.5)),
        page(planned(plane | {"reward": "-abs(n - x + y)"}, discount=0.5)),
        page(learned(log, discount=0.9, seed=0, resamples=10)),
        page(planned(builtin("forest", states=200_000), discount=0.5)),
        page(*(planned(builtin("inventory", fixed_cost=10 * cost), discount=0.9) for cost in range(8))),
    ]


@pytest.mark.parametrize(("media", "width"), [("screen", 375), ("print", 718)])
def test_all_text_can_be_read(tab, pages, media, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.emulate_media(media=media)
    for shown in pages:
        tab.set_content(shown)
        assert tab.evaluate(UNREADABLE) == []


def test_long_tables_open_without_a_script_and_print_whole(tab, pages):
    tab.set_content(pages[0])
    rows = tab.locator(".states tbody tr:visible")
    assert rows.count() == 12
    tab.locator(".states summary").press("Enter")
    assert rows.count() == 51
    tab.emulate_media(media="print")
    assert tab.locator(".decision tr:visible").count() == tab.locator(".decision tr").count() > 12


def test_legends_keep_their_colours_in_print(tab, pages):
    tab.set_content(pages[0])
    tab.emulate_media(media="print")
    # Without this property, a browser leaves backgrounds off the paper.
    adjusted = tab.eval_on_selector_all(".legend i", "all => all.map(i => getComputedStyle(i).printColorAdjust)")
    assert set(adjusted) == {"exact"}


def test_a_map_has_its_legends_colours_at_its_ticks(tab):
    model = {"state": {"x": {"max": 1}, "y": {"max": 1}}, "action": {"a": {"values": ["off", "on"]}}}
    tab.set_content(page(planned(model | {"reward": "(a == 'on') * (x - y - 0.5)"}, discount=0)))
    figure = tab.locator("figure").first
    pixels, corner = imread(io.BytesIO(figure.screenshot())), figure.bounding_box()
    for x, y, action in [(1, 0, "on"), (0, 0, "off"), (1, 1, "off")]:
        across, up = (
            figure.locator(axis, has_text=str(at)).bounding_box() for axis, at in ((".across", x), (".up", y))
        )
        drawn = pixels[int(up["y"] + 7 - corner["y"]), int(across["x"] + 3 - corner["x"]), :3]
        key = figure.locator(".key", has_text=action).locator("i").get_attribute("style")
        np.testing.assert_allclose(drawn, to_rgb(key.split()[1]), atol=0.02)


def test_users_text_stays_text_and_nothing_runs(tab):
    def model(labels):
        steps = columns([(state, label, state, 1, state) for state, label in enumerate(labels)])
        return {"transitions": steps | {MARKUP[1]: [1] * 5}, "measures": [MARKUP[1]]}

    named = {"state": {"s": {"values": MARKUP}}, "constants": {"c": MARKUP[0]}, "reward": "s == c"}
    worn = {"transitions": columns([(MARKUP[0], *row[1:]) for row in MACHINE[:2]] + MACHINE)}
    data = [planned(each, horizon=2) for each in (model(MARKUP), model(MARKUP[::-1]), named, worn)]
    # The saved page's own policy must stop a script that got in by any other way.
    tab.set_content(page(*data).replace("</main>", "</main><script>document.body.remove()</script>"))
    assert sorted(tab.locator(".states").first.locator("td:nth-child(2)").all_text_contents()) == sorted(MARKUP)
    assert sorted(tab.locator("figure").first.locator(".legend bdi").all_text_contents()) == sorted(MARKUP)
    assert MARKUP[1] in tab.locator("dt").all_text_contents()
    assert (tab.locator("script").count(), tab.locator("img").count()) == (1, 0)
