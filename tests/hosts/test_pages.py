"""The plugin's pages in headless Chromium. Screenshots are left in the build folder."""

import os
import shutil
from urllib.parse import urlencode

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait
from support import BUILD, column, connect

QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"


class Visitor:
    def __init__(self, driver, site):
        self.driver, self.site = driver, site

    def open(self, **arguments):
        self.driver.get(f"{self.site.url}/-/spans/phoenix?{urlencode(arguments)}")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
        return self.driver.execute_script(script, selector)

    def follow(self, selector):
        self.driver.execute_script("window.isOldPage = true")
        self.find(selector).click()
        is_new = "return !window.isOldPage && document.readyState == 'complete'"
        WebDriverWait(self.driver, 60, 0.05).until(lambda driver: driver.execute_script(is_new))

    def search(self, **typed):
        self.open()
        for name, text in typed.items():
            self.find(f"[name={name}]").send_keys(text)
        self.follow("[type=submit]")

    def photograph(self, name):
        (BUILD / "screenshots").mkdir(exist_ok=True)
        self.driver.save_screenshot(str(BUILD / "screenshots" / f"{name}.png"))


@pytest.fixture(scope="module")
def visitor(site):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "window-size=1280,900", "disable-sync", "disable-dev-shm-usage", *QUIET.split()]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield Visitor(driver, site)


@pytest.fixture(scope="module")
def truth(phoenix):
    return connect(phoenix)


def test_the_database_page_leads_to_the_search(visitor):
    visitor.driver.get(f"{visitor.site.url}/phoenix")
    visitor.photograph("database")
    visitor.follow("a.search-traces")
    assert len(visitor.texts("tbody tr")) == 50
    visitor.photograph("spans")


def test_a_filter_and_a_time_range(visitor, truth):
    visitor.search(filter="span_kind == 'TOOL'", since="2026-03-11", until="2026-03-12T12:00Z")
    expected = column(
        truth,
        "SELECT name FROM spans WHERE span_kind = 'TOOL' AND start_time >= '2026-03-11' "
        "AND start_time < '2026-03-12 12:00' ORDER BY start_time DESC, id DESC LIMIT 50",
    )
    assert expected and visitor.texts("td.name") == expected


def test_an_age_is_counted_back_from_now(visitor):
    visitor.search(since="-1s")
    assert visitor.texts(".nothing") == ["No spans match."]
    visitor.search(since="-5000w")
    assert len(visitor.texts("tbody tr")) == 50


def test_a_refused_filter_shows_a_caret(visitor):
    typed = "metadata['läng'] == 'fr' and x"
    visitor.search(filter=typed)
    visitor.photograph("refused")
    line, caret = visitor.texts(".fault pre")[0].splitlines()
    assert (line.strip(), caret.strip(), line.index("x")) == (typed, "^", caret.index("^"))
    assert visitor.find("[name=filter]").get_attribute("value") == typed


def test_sorting_and_paging(visitor, truth):
    label = "iif(name = '', span_id, name)"
    expected = column(truth, f"SELECT {label} FROM span_filter('') ORDER BY latency_ms DESC, id DESC")
    visitor.open()
    visitor.follow("th.latency_ms a")
    assert visitor.texts("td.name") == expected[:50]
    visitor.follow("[rel=next]")
    assert visitor.texts("td.name") == expected[50:100]
    visitor.follow("th.latency_ms a")
    assert visitor.texts("td.name") == expected[::-1][:50]


def test_from_a_list_of_traces_to_a_span_and_back(visitor):
    visitor.open(grain="trace", filter="error_count > 0 and num_spans > 5")
    visitor.photograph("traces")
    visitor.follow("td.trace_id a")
    visitor.photograph("trace")
    heading, name = visitor.texts("h1"), visitor.texts(".waterfall a text:first-of-type")[1]
    visitor.follow(".waterfall a:nth-of-type(2) text")
    visitor.photograph("span")
    assert visitor.texts("h1") == [name] and name in visitor.texts("pre.text")[0]
    visitor.follow(".facts a")
    assert visitor.texts("h1") == heading
    visitor.follow(".facts a")
    assert len(visitor.texts("tbody tr")) > 5


def test_markup_stays_text(visitor, markup):
    def check(selector):
        assert any(markup in text for text in visitor.texts(selector))
        assert (
            not visitor.texts(".content img, .content script, .content b") and visitor.driver.title != "run"
        )

    visitor.open(filter=markup, since=markup)
    assert visitor.find("[name=since]").get_attribute("value") == markup
    visitor.open(filter=markup)
    assert "<img src=x" in visitor.texts(".fault pre")[0] and not visitor.texts(".content img")
    visitor.open(grain="session", project=markup)
    check("td.session_id")
    visitor.follow("td.session_id a")
    check("td.name")
    visitor.follow("td.trace_id a")
    check(".waterfall title")
    visitor.follow(".waterfall a text")
    check("pre.text")
    visitor.photograph("markup")
