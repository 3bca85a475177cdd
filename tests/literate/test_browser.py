"""The HTML document in headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest

import jodpy

pytestmark = pytest.mark.engine

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --window-size=1300,500""".split()


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium, "Chromium is not installed"
    assert driver, "ChromeDriver is not installed"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in FLAGS + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def page(browser, money):
    jodpy.doc("money", text="A ledger of $x^2$. <script>document.title = 'ran'</script>")
    jodpy.lit("money", out="money.html")
    browser.get(Path("money.html").resolve().as_uri())
    yield browser
    assert browser.get_log("browser") == []
    browser.execute_script("localStorage.clear()")


def found(page):
    return [element.text for element in page.find_elements("css selector", "#results a code")]


def brightness(page):
    return int(
        page.execute_script("return getComputedStyle(document.documentElement).backgroundColor")[4:].split(",")[0]
    )


def test_the_file_stands_alone(page):
    assert page.title == "money"
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.execute_script("return [...document.images].map(each => each.naturalWidth > 0)") == [True]
    loaded = "return document.fonts.ready.then(all => [...all].filter(f => f.status == 'loaded').map(f => f.family))"
    assert {"Jod Text", "Jod Code"} <= set(page.execute_script(loaded))


def test_search_puts_names_first_and_reads_code_and_prose(page):
    page.find_element("tag name", "body").send_keys("/")
    search = page.switch_to.active_element

    search.send_keys("convert")
    assert found(page) == ["§3 convert", "§8 test_convert", "§1 total"]
    search.send_keys("\n")
    assert page.current_url.endswith("#word-rates.convert")
    for terms, expected in [("gbp", ["§4 RATES"]), ("LEDGER of", ["Overview"]), ("<b>nothing", [])]:
        search.clear()
        search.send_keys(terms)
        assert found(page) == expected


def test_a_name_in_code_leads_to_its_section(page):
    page.find_element("link text", "change").click()

    assert page.execute_script("return document.querySelector(':target').textContent") == "convert"


def test_dark_mode_follows_the_system_until_it_is_switched(page):
    def prefer(scheme):
        page.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )

    prefer("light")
    assert brightness(page) > 200
    prefer("dark")
    assert brightness(page) < 50
    page.find_element("id", "theme").click()
    page.refresh()
    assert brightness(page) > 200


def test_the_page_fits_a_phone(page):
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    width = page.execute_script("return document.documentElement.scrollWidth")
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    assert width <= 390
