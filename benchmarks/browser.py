"""Chromium, driven as a user would, and the command that serves it a page."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

PATIENCE = 300  # seconds, for a slow machine that has to compile first


def start_chromium():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which('chromium')
    options.set_capability('goog:loggingPrefs', {'browser': 'SEVERE'})
    for argument in (
        '--headless=new',
        '--no-sandbox',
        '--disable-gpu',
        '--disable-dev-shm-usage',
        '--window-size=1400,950',
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ):
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which('chromedriver')))


@contextmanager
def serving(*arguments):
    """Run a labelling command. Yield its page's address and its process."""
    command = [sys.executable, '-m', 'mesa_vision', *map(str, arguments), '--no-browser']
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.kill()


class Page:
    def __init__(self, driver, address):
        self.driver = driver
        driver.get('about:blank')
        driver.get_log('browser')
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
        return [entry['message'] for entry in self.driver.get_log('browser')]


class CountPage(Page):
    def with_view(self, expression, *arguments):
        """Evaluate JavaScript in which `view` is the page's."""
        script = f"return import('/static/count.js').then(({{ view }}) => {expression})"
        return self.driver.execute_script(script, *arguments)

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

    def dots(self):
        return self.with_view('view.scene().dots')
