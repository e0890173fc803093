from lxml import html
from markdown_it import MarkdownIt

from doggedly.agents.research.render import page
from tests.support.research import plan, research, scripted, step

NASTY = "Bridge <script></script> ![a](i) [7] *b* `c` &lt; <img src=x onerror=y> a_b __c__ \x1b[2J."


async def test_text_stays_text_and_a_citation_opens_its_quote(tmp_path):
    (tmp_path / "a`<i>.md").write_text(f"# <b>Title</b>\n\n{NASTY}")
    model = scripted(plan(step("<u>", "bridge"), step("<s>", "x", tool="web_search")))
    output = (await research(model, "# <h1>Bridge?", docs=[str(tmp_path)])).output
    shown = NASTY.replace("\x1b[2J", "")
    markdown, document = html.fromstring(MarkdownIt().render(output["report"])), html.fromstring(page(output))
    for tree in (markdown, document):
        assert not tree.xpath(
            "//script | //img | //b | //i | //u | //s | //em | //strong | //link | //*[@src]"
        )
        assert tree.xpath("//h1/text()") == ["# <h1>Bridge?"]
        assert shown in tree.xpath("//blockquote")[0].text_content()
    target = document.get_element_by_id(document.xpath("//button/@popovertarget")[0])
    assert target.findtext("blockquote") == shown
