"""A real browser, for the pages that wirewren writes."""

import contextlib
import os
import shutil

from selenium import webdriver

_QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking "
_QUIET += "disable-component-update disable-sync"


def available():
    return shutil.which("chromium") and shutil.which("chromedriver")


@contextlib.contextmanager
def opened(page):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in _QUIET.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        browser.get(page.as_uri())
        yield browser
