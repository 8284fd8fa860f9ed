"""The status page in headless Chromium."""

import json
import shutil
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright
from program import PATIENCE_SECONDS, Adxflow
from watched import watch

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"
CONFIG = {
    "pipelines": [{"name": "slow", "functions": [{"eval": {"add": {"slow": "ms > 250"}}}]}],
    "targets": [
        {
            "name": "files",
            "pipelines": ["slow"],
            "properties": {"out": "out", "schema": "id:long,text:string,slow:bool", "max_open_time": 0.1},
        }
    ],
}

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails the test if a script throws, the policy has to block something, or another host is asked."""
    faults: list[str] = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: None if "Failed to load" in line.text else faults.append(line.text))
        page.on("request", lambda sent: None if "//127.0.0.1:" in sent.url else faults.append(sent.url))
        yield page
    assert not faults


def test_it_follows_a_run_and_shows_log_text_as_text(adxflow: Adxflow, page: Page) -> None:
    with watch(adxflow, CONFIG) as watched:
        page.goto(watched.admin)
        expect(page.locator("#headline")).to_have_text("Waiting for events")
        watched.post(f"{json.dumps({'id': 1, MARKUP: 2})}\n" * 1234 + f'{{"broken":{MARKUP}\n')
        expect(page.locator("#headline")).to_have_text("Events are flowing")
        expect(page.locator("#tables td").nth(4)).to_have_text("1,234")
        expect(page.locator("#chart polyline.received")).not_to_have_attribute("points", "")
        expect(page.locator("#letters code")).to_have_text(f'{{"broken":{MARKUP}')
        expect(page.locator("#notices")).to_contain_text(MARKUP)
        watched.reload(json.dumps({MARKUP: 1}))
        expect(page.locator("#refusal")).to_contain_text(MARKUP)
        expect(page.locator("#injected")).to_have_count(0)
    expect(page.locator("#headline")).to_have_text("adxflow does not answer")


def test_pasted_lines_become_the_rows_of_the_running_config(adxflow: Adxflow, page: Page) -> None:
    with watch(adxflow, CONFIG) as watched:
        page.goto(watched.admin)
        page.fill("#sample", json.dumps({"id": 2**53 + 1, "text": MARKUP, "ms": 300}) + '\n{"id":\n')
        page.get_by_role("button", name="Show the rows").click()
        expect(page.locator("#result td.cell")).to_have_text(["9007199254740993", MARKUP, "true"])
        expect(page.locator("#result")).to_contain_text("the sample, line 2")
        expect(page.locator("#tables")).to_have_text("No table has had a row yet.")


def test_it_marks_the_stage_that_is_holding_things_up(adxflow: Adxflow, page: Page) -> None:
    (adxflow.folder / "out").touch()
    with watch(adxflow, CONFIG) as watched:
        watched.post('{"id":1}')
        page.goto(watched.admin)
        expect(page.locator("#stages .cause h2")).to_contain_text("Deliver")
        expect(page.locator("#verdict.bad")).to_contain_text("logs.events: cannot write to out")
        expect(page.locator("#tables .pill")).to_have_text("Needs you")
        (adxflow.folder / "out").unlink()
        watched.reload(json.dumps(CONFIG))
        expect(page.locator("#tables .pill")).to_have_text("OK")
        expect(page.locator("#stages .cause")).to_have_count(0)


def test_it_asks_for_the_token(adxflow: Adxflow, page: Page) -> None:
    with watch(adxflow, {**CONFIG, "admin_token": "s3cret"}) as watched:
        page.goto(watched.admin)
        for token, answer in (("wrong", "That token was refused"), ("s3cret", "Waiting for events")):
            page.fill("#token", token)
            page.keyboard.press("Enter")
            expect(page.locator("#verdict")).to_contain_text(answer)
        assert "s3cret" not in page.url


def test_it_follows_the_colour_scheme_and_fits_a_phone(adxflow: Adxflow, page: Page) -> None:
    with watch(adxflow, CONFIG) as watched:
        watched.post('{"id":1}')
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(watched.admin)
        expect(page.locator("#tables .pill")).to_be_visible()
        assert page.locator("html").evaluate("html => html.scrollWidth") == 390
        expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 249)")
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 18, 24)")
