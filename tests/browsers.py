"""A page as real browsers lay it out. It is measured from a frame around it, since it may run no script itself."""

import http.server
import json
import queue
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import psutil
import pytest

PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
VIEWS = {"phone": 390, "desk": 1_280, "print": 665}  # pixels; the last is the text of an A4 page
SCREEN = 844  # pixels high, as a phone's
FRAMES = """<!doctype html><body><script>
const measure = (frame) => {
  const page = frame.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
  const folded = page.documentElement.scrollHeight, box = (one) => one.getBoundingClientRect();
  const first = all(".result").filter((one) => box(one).bottom <= %d).map((one) => one.textContent);
  all(".chapter").forEach((one) => (one.open = true));
  const width = page.documentElement.clientWidth;
  return {
    folded, first, unfolded: page.documentElement.scrollHeight, spill: page.documentElement.scrollWidth - width,
    clipped: all(".tag").filter((one) => box(one).right > width + 1).length,
    scale: Math.min(1, ...all("img").map((one) => box(one).width / one.naturalWidth)),
    broken: all("img").filter((one) => !one.naturalWidth).length,
  };
};
Promise.all(Object.entries(%s).map(([view, width]) => new Promise((done) => {
  const frame = Object.assign(document.createElement("iframe"), {src: "/" + view, width, height: %d});
  frame.onload = () => done([view, measure(frame)]);
  document.body.append(frame);
}))).then((found) => fetch("/found", {method: "POST", body: JSON.stringify(Object.fromEntries(found))}));
</script>"""


def laid_out(path, browser):
    """By view, what `measure` gives."""
    if not (program := next(filter(shutil.which, PROGRAMS[browser]), None)):
        pytest.skip(f"needs {browser}")
    html, results = Path(path).read_text(encoding="utf-8"), queue.Queue()
    pages = {f"/{view}": html for view in VIEWS} | {"/": FRAMES % (SCREEN, json.dumps(VIEWS), SCREEN)}
    pages["/print"] = html.replace("@media screen", "@media speech").replace("@media print", "@media all")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

        def do_POST(self):
            if self.path == "/found":
                results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program, *_options(browser, Path(profile), port := server.server_port), f"http://127.0.0.1:{port}/"]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            return results.get(timeout=180)
        finally:
            family = [process, *process.children(recursive=True)]
            process.terminate()
            for one in psutil.wait_procs(family, timeout=10)[1]:
                one.kill()
            server.shutdown()


def _options(browser, profile, port):
    """Our server is their proxy too, so that they call nobody else."""
    if browser == "chromium":
        quiet = "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", f"--proxy-server=127.0.0.1:{port}"
        return ["--headless", *quiet, "--remote-debugging-port=0", f"--user-data-dir={profile}"]
    proxy = {"type": 1, "http": "127.0.0.1", "http_port": port, "ssl": "127.0.0.1", "ssl_port": port}
    lines = (f'user_pref("network.proxy.{key}", {json.dumps(value)});\n' for key, value in proxy.items())
    (profile / "user.js").write_text("".join(lines))
    return ["--headless", "--no-remote", "--profile", str(profile)]


def check_layout(views):
    """Nothing spills or is cut, and a figure's letters, which are saved 18 pixels high, show at 8 or more."""
    for view, found in views.items():
        assert (found["spill"], found["clipped"], found["broken"]) == (0, 0, 0), view
        assert found["scale"] >= (8 / 18 if view != "print" else 0.4), view
