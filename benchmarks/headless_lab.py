"""JupyterLab or Notebook 7 on localhost in headless Chromium, for the browser tests and for screenshots."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
PATIENCE_S = 120
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # The theme follows the page's colour scheme.
    "apputils-extension/themes": {"adaptive-theme": True},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}


@dataclass
class Lab:
    """A running server, the folder that it serves, and a browser."""

    folder: Path
    url: str
    token: str
    browser: Browser
    app: str

    def open(self, name: str, *, theme: str = "light", scale: float = 1, width: int = 1400) -> Page:
        """Open a notebook in a new window, and wait for its kernel."""
        page = self.browser.new_page(
            viewport={"width": width, "height": 1700}, device_scale_factor=scale, color_scheme=theme
        )
        page.set_default_timeout(PATIENCE_S * 1000)
        place = "notebooks" if self.app == "notebook" else f"lab/workspaces/{secrets.token_hex(4)}/tree"
        page.goto(f"{self.url}{place}/{name}?token={self.token}")
        wait_for_kernel(page)
        return page


def wait_for_kernel(page: Page, status: str = "idle") -> None:
    """Wait until the page has loaded, and its kernel has this status."""
    page.wait_for_function(
        "status => window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === status",
        arg=status,
    )
    page.wait_for_selector("#jupyterlab-splash", state="detached")


def command(page: Page, name: str) -> None:
    """Start one of JupyterLab's commands, without waiting for its end."""
    page.evaluate("name => { window.jupyterapp.commands.execute(name) }", name)


@contextmanager
def running_lab(folder: Path, app: str = "jupyterlab", packages: Path | None = None) -> Iterator[Lab]:
    """Serve `folder`, apart from the user's own Jupyter settings.

    `app` is ``jupyterlab`` or ``notebook``. What pip has installed into `packages` comes first.
    """
    token = secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        home = Path(temporary)
        server = _start_server(folder, home, token, app, packages)
        try:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
            yield Lab(folder, _url_of(server, home), token, browser, app)
            browser.close()
        finally:
            server.terminate()
            try:
                server.wait(30)
            except subprocess.TimeoutExpired:
                server.kill()


def _start_server(
    folder: Path, home: Path, token: str, app: str, packages: Path | None
) -> subprocess.Popen[bytes]:
    for name, settings in _SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment = os.environ | {name: str(home / place) for name, place in folders.items()}
    if packages:
        environment["PYTHONPATH"] = os.pathsep.join([str(packages), os.environ.get("PYTHONPATH", "")])
        environment["JUPYTER_PATH"] = str(packages / "share" / "jupyter")
    arguments = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (home / "log").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-m", app, *arguments],
            cwd=folder,
            env=environment | {"JUPYTER_TOKEN": token},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def _url_of(server: subprocess.Popen[bytes], home: Path) -> str:
    deadline = time.monotonic() + PATIENCE_S
    while server.poll() is None and time.monotonic() < deadline:
        for path in (home / "runtime").glob("jpserver-*.json"):
            if (text := path.read_text()).rstrip().endswith("}"):
                return json.loads(text)["url"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")
