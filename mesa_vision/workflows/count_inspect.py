"""The dots of a folder as they were read, before anything is learned from them."""

from __future__ import annotations

import logging
from pathlib import Path

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.data.dotted import Labels, classes_in, read_dotted
from mesa_vision.reports.dots import write_dots_report
from mesa_vision.workflows.count_data import as_mounted
from mesa_vision.workflows.problems import Problems

log = logging.getLogger(__name__)


def inspect_from_files(
    data: Path,
    problems: Problems,
    *,
    label: Labels = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    report_folder: Path | None = None,
) -> tuple[list[str], list[list[object]]]:
    """Return the header and rows of each labelled image's numbers of dots, and draw the dots.

    Several classes get a column each, which is empty where the class is not finished.
    """
    images = as_mounted(read_dotted(data, label=label), options)
    classes = names if len(names := classes_in(images)) > 1 else []
    if report_folder:
        page, causes = write_dots_report(report_folder, str(data), images, classes)
        for cause in causes:
            problems.report(cause)
        log.info('wrote %s', page)
    rows: list[list[object]] = [
        [image.frame.name, len(image.dots), *map(image.count_of, classes)]
        for image in images
        if image.dots is not None
    ]
    return ['image', 'count', *(f'count_{name}' for name in classes)], rows
