"""Makes docs/console.png from the demonstration. It needs `pip install playwright`, and Chromium on the PATH."""

import secrets
import shutil
import socket
import tempfile
from pathlib import Path
from threading import Thread

import uvicorn
from demo import fill
from playwright.sync_api import sync_playwright

from stalwart_server import create_app

with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as door:
    storage, token = f"sqlite:///{folder}/demo.db", secrets.token_urlsafe()
    app = create_app(storage, api_token=secrets.token_urlsafe(), operator_token=token, agent=fill(storage, 20))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    (serving := Thread(target=server.run, args=([door],), daemon=True)).start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 640})
        page.goto(f"http://127.0.0.1:{door.getsockname()[1]}/console/")
        page.get_by_label("Your name").fill("staff-2")
        page.get_by_label("Operator token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("heading", name="Approvals").wait_for()
        page.screenshot(path=Path(__file__).parents[2] / "docs" / "console.png")
        browser.close()
    server.should_exit = True
    serving.join()
