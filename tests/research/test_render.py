from lxml import html
from markdown_it import MarkdownIt
from playwright.async_api import async_playwright

from doggedly.research.render import page
from tests.support.needs import need
from tests.support.research import findings, judging, plan, research, said, scripted, step

NASTY = "Bridge <script></script> ![a](i) [7] *b* `c` &lt; <img src=x onerror=y> a_b __c__ \x1b[2J."


async def test_text_stays_text_and_a_citation_opens_its_quote(tmp_path):
    (tmp_path / "a`<i>.md").write_text(f"# <b>Title</b>\n\n{NASTY}")
    cell = said(NASTY + " a|b", 1)
    table = {"columns": ["<i>", "b|c"], "rows": [[cell, cell]]}
    section = {"heading": "<u>", "bullets": [cell], "table": table}
    writer = {"language": '"><b>', "labels": {"notes": "<b>"}, "answer": cell, "sections": [section]}
    model = scripted(plan(step("<u>", "bridge"), step("<s>", "x", tool="web_search")), writer=writer)
    output = (await research(model, "# <h1>Bridge?", docs=[str(tmp_path)])).output
    shown = NASTY.replace("\x1b[2J", "")
    markdown, document = (
        html.fromstring(MarkdownIt().enable("table").render(output["report"])),
        html.fromstring(page(output)),
    )
    for tree in (markdown, document):
        assert not tree.xpath(
            "//script | //img | //b | //i | //u | //s | //em | //strong | //link | //*[@src]"
        )
        assert tree.xpath("//h1/text()") == ["# <h1>Bridge?"]
        assert shown in tree.xpath("//blockquote")[0].text_content()
        assert [len(row) for row in tree.xpath("//tr")] == [2, 2]
    target = document.get_element_by_id(document.xpath("//button/@popovertarget")[0])
    assert target.findtext(".//blockquote") == shown


async def test_the_page_can_be_read_on_a_phone(tmp_path):
    rows, hebrew, long = ["| Car | 4 |", "| Bus | 9 |"], "הגשר נפתח בשנת 1932.", "The toll is due. " * 60
    (tmp_path / "a.md").write_text("| Kind | Toll |\n| --- | --- |\n" + "\n".join(rows), "utf-8")
    (tmp_path / "b.md").write_text(f"Toll. {hebrew} {long}", "utf-8")
    steps = plan(step("s1", "toll"), step("s2", "{s1} zebra") | {"description": "Zebras of {s1}"})
    quotes = findings("\n".join(rows), hebrew, long)
    model = scripted(
        steps,
        researcher=lambda prompt: findings() if "zebra" in prompt else quotes | {"answer": "ferry"},
        writer={"answer": said("The toll is 4.", 1, 2, 3)},
        critic=judging(),
    )
    output = (await research(model, docs=[str(tmp_path)])).output
    assert "Zebras of ferry" in output["report"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=need("chromium"))
        tab = await browser.new_page(viewport={"width": 390, "height": 500})
        await tab.set_content(page(output))
        assert await tab.locator(".cites button").all_inner_texts() == ["[1]", "[2]"]
        assert "{s1}" not in await tab.content()
        assert await tab.locator("details tr").count() == 3
        await tab.locator(".cites button").last.click()
        opened = tab.locator(":popover-open")
        assert (
            await opened.locator("blockquote").first.evaluate("e => getComputedStyle(e).direction") == "rtl"
        )
        await opened.locator("figcaption").last.scroll_into_view_if_needed()
        assert await opened.evaluate(
            "e => e.scrollTop > 0 && e.getBoundingClientRect().bottom <= innerHeight"
        )
        await opened.get_by_text("Close").click()
        assert await opened.count() == 0
        assert await tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
