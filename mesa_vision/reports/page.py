"""A report's folder: one page that embeds all it shows, and each plot again as a PNG file."""

from __future__ import annotations

import base64
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision import __version__
from mesa_vision.data.atomic import atomic_write
from mesa_vision.data.outputs import record_outputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, RED, GREY = '#1f6fb2', '#d1451b', '#cfd4da'
TABLE_ROWS = 1000
LABEL_LENGTH = 28


def new_plot(
    width: float, height: float, rows: int = 1, columns: int = 1
) -> tuple[Figure, list[Axes]]:
    """A figure, sized in inches, and its axes."""
    from matplotlib.figure import Figure  # It is slow to import, and some pages have no plot.

    figure = Figure((width, height), dpi=130, constrained_layout=True)
    panels = list(figure.subplots(rows, columns, sharex=True, squeeze=False).flat)
    for axes in panels:
        axes.spines[['top', 'right']].set_visible(False)
    return figure, panels


def plot_label(text: str) -> str:
    """A user's text, short enough for an axis and safe from being typeset as a formula."""
    text = ' '.join(text.encode(errors='replace').decode().split())
    if len(text) > LABEL_LENGTH:
        text = f'{text[: LABEL_LENGTH // 2]}…{text[-LABEL_LENGTH // 2 :]}'
    return text.replace('$', r'\$')


def save_plot(figure: Figure, path: Path) -> str:
    """Write the PNG file, and return the same picture for the page."""
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph|Matplotlib currently does not support')
        figure.savefig(content, format='png')
    with atomic_write(path) as file:
        file.write(content.getvalue())
    return data_uri('png', content.getvalue())


def data_uri(kind: str, content: bytes) -> str:
    """An encoded picture as the source of an <img>."""
    return f'data:image/{kind};base64,{base64.b64encode(content).decode()}'


def report_files(folder: Path | None, *plots: str) -> list[Path]:
    """The files of a report, for `check_outputs`."""
    return [folder / name for name in ('index.html', *plots)] if folder else []


def write_page(folder: Path, template: str, **values: Any) -> Path:
    """Fill a template, escaping every value, and return the page's path. Call it last."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name('templates')),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(version=__version__, table_rows=TABLE_ROWS)
    page = folder / 'index.html'
    with atomic_write(page) as file:
        file.write(templates.get_template(template).render(values).encode(errors='replace'))
    record_outputs(folder)
    return page
