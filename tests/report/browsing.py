"""What a reader does with a page in a browser."""

_SECTION_ROWS = """(heading) => {
    const rows = [];
    for (let block = heading.nextElementSibling; block && block.tagName !== "H2"; block = block.nextElementSibling)
        rows.push(...block.querySelectorAll("tbody tr"));
    return rows.map((row) => [...row.cells].map((cell) => cell.innerText.trim()));
}"""


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).first.click()
        page.wait_for_load_state()


def search(page, words):
    page.keyboard.press("/")
    page.keyboard.type(words)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def section_rows(page, anchor):
    return page.locator(f"#{anchor}").evaluate(_SECTION_ROWS)
