"""From a jupytext notebook, through papermill, to an HTML page that needs no network."""

import html
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import jupytext
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager
from nbconvert import HTMLExporter

from hsilab.io import atomic

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>hsilab: {title}</title><link rel="icon" href="data:,"><style>{style}</style></head>
<body><nav>{links}</nav><main>{body}</main></body></html>"""


class OwnPython(KernelManager):
    """Runs the notebook on this interpreter, whatever kernels the user has installed."""

    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(
            argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        )


def render(source: Path, output: Path, inputs: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        jupytext.write(jupytext.read(source), notebook := Path(folder, "page.ipynb"))
        executed = papermill.execute_notebook(
            notebook,
            None,
            {"inputs": json.dumps(inputs)},
            kernel_name="python3",
            language="python",
            progress_bar=False,
            kernel_manager_class=f"{__name__}.OwnPython",
        )
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    body, _ = exporter.from_notebook_node(executed)
    links = " ".join(
        f'<a href="{name}.html">{"overview" if name == "index" else name}</a>'
        for name in ["index", *inputs["studies"]]
    )
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    atomic.write_text(
        output, _PAGE.format(title=html.escape(source.stem), style=style, links=links, body=body)
    )
