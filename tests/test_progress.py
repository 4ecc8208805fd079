"""Progress bars in a notebook."""

import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from reviewlm.progress import TEXT_BAR_INTERVAL


@pytest.mark.slow
def test_a_bar_shows_and_leaves_nothing_to_save_or_for_nbval_to_compare(tmp_path, monkeypatch):
    class Watching(NotebookClient):
        def process_message(self, message, *rest):
            shown.append(message["content"].get("data", {}).get("text/plain", ""))
            return super().process_message(message, *rest)

    monkeypatch.delenv(TEXT_BAR_INTERVAL, raising=False)
    code = "from reviewlm.progress import progress\nprint(sum(progress(range(4), 'adding')))"
    shown, notebook = [], nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    bar, printed = Watching(notebook).execute().cells[0].outputs
    assert any(text.startswith("adding   0% |") for text in shown) and bar.data == {} and printed.text == "6\n"

    for name, text in [("right", "6\n"), ("wrong", "7\n")]:
        notebook.cells[0].outputs = [nbformat.v4.new_output("stream", text=text)]
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "."]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert "1 failed, 1 passed" in log and "FAILED wrong.ipynb" in log, log
