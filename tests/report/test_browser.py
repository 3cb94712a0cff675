import shutil

import pytest
from report import made_up, replayed

from worthit.report.answer.paragraphs import answer

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
OPEN_ALL = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
# Labels of one figure that overlap each other, or that the edge of their drawing cuts.
CLASHES = """[...document.querySelectorAll('figure')].flatMap(figure => {
    const labels = [...figure.querySelectorAll('svg text, .heat thead span, .map tfoot span')];
    const box = label => label.getBoundingClientRect();
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    const cut = (a, edge) => a.left < edge.left - 2 || a.right > edge.right + 2
        || a.top < edge.top - 2 || a.bottom > edge.bottom + 2;
    return labels
        .filter((label, at) => cut(box(label), box(label.closest('svg, table')))
            || labels.slice(at + 1).some(other => meet(box(label), box(other))))
        .map(label => label.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield chromium
        chromium.close()


@pytest.mark.parametrize(
    "build", [made_up.monthly, made_up.imported, made_up.hostile, replayed.priced]
)
def test_the_page_renders_offline_wide_and_narrow(browser, written, build):
    address = (written(build) / "report.html").as_uri()
    page = browser.new_page(offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address)
    assert page.inner_text("#answer .lead") == answer(build())[0]
    assert page.locator(".chart svg").first.is_visible()
    assert page.locator("script").count() == 0
    assert page.locator("figure").count() == page.locator("figure > figcaption").count()
    page.evaluate(OPEN_ALL)
    for width in (1280, 800, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CLASHES) == []
    assert (requests, complaints) == ([address], [])
    page.close()


def test_the_answer_prints_on_one_page(browser, written):
    page = browser.new_page(offline=True)
    page.goto((written(replayed.priced) / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('main, footer').forEach(part => part.remove())")
    assert page.pdf(format="Letter").count(b"/Type /Page\n") == 1
    page.close()
