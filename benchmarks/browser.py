"""A browser, driven as a user would, and the command that serves it a page."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

PATIENCE = 300  # seconds, for a slow machine that has to compile first
WINDOW = 1366, 650
"""The room that a page has on a small laptop."""


def start_chromium():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which('chromium')
    options.set_capability('goog:loggingPrefs', {'browser': 'SEVERE'})
    for argument in (
        '--headless=new',
        *(['--no-sandbox'] if os.geteuid() == 0 else []),
        '--disable-gpu',
        '--disable-dev-shm-usage',
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ):
        options.add_argument(argument)
    return _sized(webdriver.Chrome(options, webdriver.ChromeService(shutil.which('chromedriver'))))


def start_firefox():
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which('firefox-esr')
    options.add_argument('-headless')
    options.set_preference('network.dns.disabled', True)
    service = webdriver.FirefoxService(shutil.which('geckodriver'))
    return _sized(webdriver.Firefox(options, service))


def _sized(driver):
    driver.set_window_size(*WINDOW)
    inner = driver.execute_script('return [innerWidth, innerHeight]')
    driver.set_window_size(*(2 * wanted - got for wanted, got in zip(WINDOW, inner)))
    return driver


@contextmanager
def serving(*arguments, **environment):
    """Run a labelling command. Yield its page's address and its process."""
    command = [sys.executable, '-m', 'mesa_vision', *map(str, arguments), '--no-browser']
    variables = os.environ | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.kill()


class Page:
    def __init__(self, driver, address):
        self.driver = driver
        driver.get('about:blank')
        self.errors()
        driver.get(address)

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, PATIENCE, 0.1).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_elements('css selector', selector)

    def text(self, selector):
        return self.find(selector)[0].get_property('textContent')

    def until_text(self, selector, text):
        self.until(lambda: text in self.text(selector))

    def until_saved(self):
        self.until(lambda: self.text('#saved') == 'All changes saved')

    def pause(self):
        """Wait until a key no longer counts as the second of a double press."""
        time.sleep(0.5)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def press(self, keys, holding=None):
        actions = self.actions()
        if holding:
            actions.key_down(holding).send_keys(keys).key_up(holding).perform()
        else:
            actions.send_keys(keys).perform()

    def drag(self, *spots):
        """Press at the first spot of the window, and let go at the last. One spot is a click."""
        actions = self.actions()
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*map(round, spots[0])).pointer_down()
        for spot in spots[1:]:
            pointer.move_to_location(*map(round, spot))
        pointer.pointer_up()
        actions.perform()

    def errors(self):
        """What went wrong in the page since the last call. Only Chromium tells."""
        entries = self.driver.get_log('browser') if self.driver.name == 'chrome' else []
        return [entry['message'] for entry in entries if entry['source'] != 'network']

    def out_of_view(self, selector):
        """The ids of the elements that are hidden, covered, or beyond the window's edge."""
        script = """return [...document.querySelectorAll(arguments[0])].filter((node) => {
          const { left, right, top, bottom } = node.getBoundingClientRect();
          const x = (left + right) / 2;
          return [top + 2, bottom - 2].some((y) => !node.contains(document.elementFromPoint(x, y)));
        }).map((node) => node.id)"""
        return self.driver.execute_script(script, selector)


class CountPage(Page):
    def with_view(self, expression, *arguments):
        """Evaluate JavaScript in which `view` is the page's."""
        return self.driver.execute_script(f'return {expression}', *arguments)

    def until_ready(self):
        """Return the name of the frame, once it can be edited."""
        self.until(lambda: self.text('#name') and not self.find('#canvas.loading'))
        return self.text('#name')

    def spot(self, point):
        x, y = self.with_view('view.spotOf(arguments[0])', list(map(float, point)))
        corner = self.find('#canvas')[0].rect
        return x + corner['x'], y + corner['y']

    def click(self, *points):
        for point in points:
            self.drag(self.spot(point))

    def marks(self, kind):
        """The 'dots' or the 'rings' of the current class."""
        return self.with_view(f'view.scene().layers.find((each) => each.current).{kind}')

    def until_state(self, state):
        """Wait until the frame can be edited, and its current class is in this state."""
        selector = f'[aria-current=true] [data-state="{state}"]'
        self.until(lambda: self.find(selector) and not self.find('#canvas.loading'))
