"""The dots of a folder as they were read, before anything is learned from them."""

from __future__ import annotations

import logging
from pathlib import Path

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.outputs import check_outputs
from mesa_vision.reports.dots import dots_report_files, write_dots_report
from mesa_vision.workflows.count_data import as_mounted
from mesa_vision.workflows.problems import Problems

log = logging.getLogger(__name__)


def inspect_from_files(
    data: Path,
    problems: Problems,
    *,
    label: str | None = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    report_folder: Path | None = None,
) -> list[tuple[str, int]]:
    """Return each labelled image's name and number of dots, and draw them in a report."""
    check_outputs(dots_report_files(report_folder), [report_folder], [data])
    images = as_mounted(read_dotted(data, label=label), options)
    if report_folder:
        page, causes = write_dots_report(report_folder, title=str(data), images=images)
        for cause in causes:
            problems.report(cause)
        log.info('wrote %s', page)
    return [(image.frame.name, len(image.dots)) for image in images if image.dots is not None]
