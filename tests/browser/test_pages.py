"""The report's pages, in headless Chromium."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

import sample_store

PAGES = ["index.html", "findings.html", "heatmap.html", "coverage.html", "trends.html"]


@pytest.fixture
def finding_on(data):
    return lambda engine: next(
        item for item in data["findings"] if item["engine"] == engine and not item["folded"]
    )


def engines_in(page, selector):
    return set(page.locator(f"{selector} .engine").all_text_contents())


def test_the_morning_view_says_what_changed_and_links_to_it(visit):
    page = visit("index.html")
    assert engines_in(page, "#alarm") == {"raising", "relapsed"}
    assert engines_in(page, "#just-fixed") == {"mended"}
    expect(page.locator(".warnings")).to_contain_text(re.compile(r"mended: .* is usual"))
    wrong = page.locator("#alarm li").count()
    expect(page.locator("h1")).to_have_text(f"{wrong} findings to look at")
    page.get_by_text("newly wrong", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(wrong)
    expect(visit("index.html#engine=steady").locator("h1")).to_have_text("Nothing new is wrong")


def test_filters_of_findings_outlast_a_reload_and_a_link(visit):
    page = visit("findings.html")
    assert engines_in(page, "tbody") == {"raising", "relapsed", "steady"}
    page.select_option("[name=status]", "all")
    page.fill("[name=q]", "ROLL wrong")
    assert engines_in(page, "tbody") == {"mended", "relapsed"}
    page.select_option("[name=engine]", "mended")
    page.reload()
    assert engines_in(page, "tbody") == {"mended"}
    expect(page.locator("[name=q]")).to_have_value("ROLL wrong")
    page.get_by_role("link", name="Trends").click()
    expect(page.locator("h2")).to_have_text(["mended"])


def test_findings_are_ranked_and_filtered_by_severity(visit):
    page = visit("findings.html#status=alarm")
    shown = page.locator("td > .severity").all_text_contents()
    assert (shown[0], shown[-1]) == ("silent", "error")
    page.select_option("[name=severity]", "error")
    assert engines_in(page, "tbody") == {"raising"}


def test_the_corpus_explanation_is_shown_as_text(visit, finding_on):
    page = visit(finding_on("relapsed")["page"])
    expect(page.locator("#known-bug")).to_have_count(0)
    bug = {"title": "roll", "why": "<i>why</i>", "upstream": sample_store.LINK}
    page.evaluate("bug => { DATA.known_bug = bug; show(document.body, knownBug()); }", bug)
    expect(page.locator("#known-bug")).to_contain_text(bug["why"])
    expect(page.locator("#known-bug a")).to_have_attribute("href", sample_store.LINK)


def test_a_mark_shows_its_note_and_link(visit):
    mark = visit("findings.html#status=marked").locator(".mark")
    expect(mark).to_contain_text(f"Accepted: {sample_store.NOTE}")
    expect(mark.locator("a")).to_have_attribute("href", sample_store.LINK)


def test_the_heat_map_tells_four_states_apart_by_glyph(visit):
    page = visit("heatmap.html#engine=relapsed&order=1")
    glyphs = [
        page.locator(f"[data-op={op}] button").text_content()
        for op in ["abs", "roll", "matrix_exp", "erf"]
    ]
    assert glyphs == ["✓", "✕", "\N{EN DASH}", "?"]
    page.select_option("[name=state]", "failing")
    expect(page.locator("[data-op] th")).to_have_text(["roll"])
    page.select_option("[name=type]", "f32")
    expect(page.locator("#content")).to_have_text("No op matches.")


def test_a_large_map_gets_its_rows_as_it_is_scrolled(visit, data):
    rows = visit("heatmap.html#type=all").locator("[data-op]")
    assert rows.count() < len(data["ops"])
    while (drawn := rows.count()) < len(data["ops"]):
        rows.nth(drawn - 1).locator("th").scroll_into_view_if_needed()
        rows.nth(drawn).wait_for()
    expect(rows.last).to_have_attribute("data-op", data["ops"][-1]["name"])


def test_a_cell_opens_its_counts_corners_and_findings(visit, data, finding_on):
    page = visit("heatmap.html#q=tanh")
    page.get_by_label(re.compile("^tanh on steady, f32, order 1")).click()
    page.reload()
    (engine,) = (engine for engine in data["engines"] if engine["engine"] == "steady")
    calls = engine["coverage"]["cells"]["tanh"]["f32"][0]["calls"]
    expect(page.locator("dialog")).to_contain_text(f"failing: {calls:,} calls")
    expect(page.locator("dialog .met")).to_contain_text("in a loop")
    expect(page.locator("dialog .layouts")).to_contain_text("contiguous")
    small = engine["coverage"]["reach"]["tanh"]["sizes"][0]
    smallest = page.get_by_role("dialog").get_by_role("row", name=re.compile("^0 to 999 "))
    expect(smallest).to_contain_text(f"{small:,}")
    expect(page.locator("dialog a").first).to_have_attribute("href", finding_on("steady")["page"])
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile("#q=tanh$"))
    page = visit("heatmap.html#q=erf&cell=erf,f64,2,steady")
    expect(page.locator("dialog .unmet")).to_contain_text("in a loop")
    expect(page.locator("dialog .met")).to_have_count(0)


def test_coverage_has_features_and_kinks(visit):
    page = visit("coverage.html#engine=relapsed")
    for label in ["mutation", "unused-input", "in a branch", "in a loop", "layout sliced"]:
        expect(page.locator("tr", has_text=label)).to_contain_text(re.compile("[1-9]"))
    expect(page.locator("tr", has_text="abs at 0").locator("td").last).to_have_text("0")


def test_a_trend_reads_out_the_night_under_the_pointer(visit):
    chart = visit("trends.html#engine=relapsed").locator("figure", has_text="Open findings")
    expect(chart.locator("figcaption")).to_contain_text("wed")
    chart.locator("svg").hover()
    expect(chart.locator("figcaption")).to_contain_text("tue")
    expect(chart.locator("b")).to_have_text("0")


def test_a_finding_has_its_program_values_history_and_texts_to_copy(visit, report, finding_on):
    finding = finding_on("relapsed")
    page = visit(finding["page"])
    expect(page.locator(".program mark")).to_contain_text("= roll(")
    expect(page.locator(".node.wrong")).to_contain_text("roll")
    expect(page.locator("section", has_text="against the oracles")).to_contain_text("exact jets")
    history = page.locator("section", has_text="History").locator(".badge")
    expect(history).to_contain_text(["regressed", "fixed", "new"])
    assert "mended" in engines_in(page, "#related")
    folder = report.parent / "findings" / Path(finding["page"]).stem
    for name, file in [("repro", "repro.cpp"), ("report", "report.md")]:
        page.click(f"#copy-{name}")
        expect(page.locator(f"#copy-{name}")).to_have_text("Copied")
        assert (folder / file).read_text() in page.evaluate("navigator.clipboard.readText()")


def test_a_snippet_is_shown_and_copied_as_text(visit, finding_on):
    page = visit(finding_on("relapsed")["page"])
    expect(page.locator("#no-snippet")).to_have_text(
        "There is no snippet: this engine writes none."
    )
    shown = {"source": "print('<b>')\n", "output": "<b>\n"}
    page.evaluate("s => { evidence.snippet = s; show(document.body, snippet()); }", shown)
    expect(page.locator("#snippet-output")).to_have_text("<b>")
    page.click("#copy-snippet")
    expect(page.locator("#copy-snippet")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == shown["source"]


def test_the_graph_follows_blocks_and_writes_through_views(visit, finding_on):
    def call(result, op, *operands):
        return {"results": [result], "op": op, "operands": operands}

    body = {"index": "i", "carried": ["c"], "statements": [call("n", "cos", "c")], "yield": ["n"]}
    case = {
        "inputs": [{"name": "x", "shape": [2]}],
        "statements": [
            {"results": ["y"], "for": 2, "initial": ["x"], "body": body},
            call("z", "clone", "y"),
            call("v", "select", "z"),
            {"op": "sin", "in_place": True, "operands": ["v"]},
        ],
        "outputs": ["z"],
    }
    page = visit(finding_on("relapsed")["page"])
    page.evaluate("c => show(document.body, graph(c, DATA.views, 0))", case)
    expect(page.locator(".wrong")).to_contain_text(["for i in range(2)", "n = cos", "y = end"])
    expect(page.locator(".edge")).to_have_count(8)
    expect(page.locator(".edge.write")).to_have_count(1)


def test_an_engines_message_is_shown_as_text(visit, finding_on):
    for address in ["index.html", "findings.html", finding_on("raising")["page"]]:
        page = visit(address)
        assert sample_store.HOSTILE.split("\x1b")[0] in page.locator("main").text_content()
        assert page.evaluate("[window.owned, document.images.length]") == [None, 0]


@pytest.mark.parametrize("name", [*PAGES, "raising"])
def test_a_page_fits_a_phone_is_dark_on_request_and_has_no_dead_link(visit, finding_on, name):
    page = visit(name if name in PAGES else finding_on(name)["page"], width=380, scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64
    links = set(page.evaluate("[...document.links].map(link => link.href)")) - {sample_store.LINK}
    assert len(links) > len(PAGES)
    assert [link for link in links if not Path(unquote(urlsplit(link).path)).is_file()] == []
