"""The HTML report in Chromium, with no network."""

import shutil

import pytest
from compare.made import ODD_NAMES, oddly_named
from compare.test_selection import Rawls

from fair_analysis import compare
from fair_analysis.comparing.tables import cells
from fair_core import FairError


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    context = browser.new_context(offline=True, viewport={"width": 1200, "height": 1000})
    page, faults, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.set_default_timeout(180_000)  # Only for a hang: a busy machine is slow to load plotly.
    report = tmp_path / "report.html"

    def open_report(comparison):
        comparison.save(report)
        page.goto(report.as_uri())
        page.wait_for_selector("#tradeoff .point")
        return page

    yield open_report
    context.close()
    assert (faults, requests) == ([], [report.as_uri()])


def shown(page):
    rows = page.eval_on_selector_all(
        "tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )
    return rows, page.locator(".verdict p").all_text_contents()


def expected(comparison):
    return cells(comparison), comparison.verdict.splitlines()


def best_point(page):
    return page.evaluate("tradeoff.data.filter(t => t.name == 'best').flatMap(t => [...t.x, ...t.y])")


def hover_best(page):
    box = page.locator("#tradeoff .trace .point").nth(-2).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator("#tradeoff .hovertext").text_content()


def test_the_sliders_choose_as_the_command_does(opened, runs, made):
    extreme = [
        made([(0.7, 0.55), (0.6, 0.6)], "eocla"),
        made([(0.5, 0.5)], "eocla", 2),
        made([(1, 0.8)], "jb"),
    ]
    page = opened(compare(runs, extreme))
    assert shown(page) == expected(compare(runs, extreme))
    settings = compare(runs).settings
    accurate, fair = (round(100 * settings[f"dev_{name}"].max(), 1) for name in ("performance", "fairness"))
    answers = set()
    for select, performance, fairness in [
        ("performance", None, None),
        ("performance", None, fair - 3),
        ("fairness", None, None),
        ("fairness", accurate - 2, None),
        ("dto", accurate - 5, fair - 10),
        ("pareto", None, None),
        ("pareto", None, fair - 10),
        ("dto", 90, 100),
    ]:
        page.select_option("#rule", select)
        floors = {}
        for name, floor in (("performance", performance), ("fairness", fairness)):
            slider = page.locator(f"#{name}")
            slider.fill(f"{floor:g}" if floor else slider.get_attribute("min"))
            floors[f"min_{name}"] = floor and floor / 100
        try:
            comparison = compare(runs, extreme, select=select, **floors)
        except FairError:
            assert (shown(page)[0], best_point(page)) == ([], [])
            assert "No setting meets" in shown(page)[1][0]
            answers.add(None)
            continue
        assert shown(page) == expected(comparison)
        best = comparison.selection.best.test
        assert best_point(page) == pytest.approx([100 * best["performance"], 100 * best["fairness"]])
        answers.add(comparison.verdict)
    assert len(answers) >= 5
    assert None in answers
    page.click("#restore")
    assert shown(page) == expected(compare(runs, extreme))


def test_hover_zoom_and_toggles(opened, study):
    comparison = compare(study)
    page, (first, second, *_) = opened(comparison), cells(comparison)
    assert f"test: performance {first[3]}, fairness {first[4]}" in hover_best(page)

    before = page.evaluate("tradeoff.layout.xaxis.range")
    box = page.locator("#tradeoff").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 500, box["y"] + 300, steps=3)
    page.mouse.up()
    page.wait_for_timeout(100)
    zoomed = page.evaluate("tradeoff.layout.xaxis.range")
    assert before[0] < zoomed[0] < zoomed[1] < before[1]

    traces = page.evaluate("tradeoff.data.length")
    page.get_by_label(first[0], exact=True).uncheck()
    rows, verdict = shown(page)
    assert (rows[0], page.evaluate("tradeoff.data.length")) == (second, traces - 2)
    assert verdict[0].startswith(f"Use {second[0]}")
    assert page.evaluate("tradeoff.layout.xaxis.range") == zoomed
    assert page.evaluate("strength.data[0].x") == [0.1, 1, 5]


def test_a_rule_of_another_package_is_shown_as_it_chose(opened, study):
    comparison = compare(study, select=Rawls())
    page = opened(comparison)
    assert page.locator("#fairness").is_disabled()
    assert shown(page) == expected(comparison)
    page.select_option("#rule", "fairness")
    assert shown(page) == expected(compare(study, select="fairness"))
    page.select_option("#rule", "rawls")
    assert shown(page) == expected(comparison)


def test_names_stay_text_in_the_page_and_its_plots(opened):
    page = opened(compare(oddly_named()))
    page.select_option("#rule", "fairness")
    assert [row[0] for row in shown(page)[0]] == [*ODD_NAMES, "standard"]
    for name in ODD_NAMES:
        assert name in hover_best(page)
        page.get_by_label(name).first.uncheck()
    assert page.locator("#strength .xtitle").text_content() == "$\\x{<i>"
    assert (page.title(), page.locator("main img, main b, main i").count()) == ("Performance and fairness", 0)
