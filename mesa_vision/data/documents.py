"""Open annotation files within the limits, whatever their syntax."""

from __future__ import annotations

import codecs
import io
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_vision.data.limits import (
    MAX_ANNOTATION_BYTES,
    MAX_ANNOTATION_VALUES,
    MAX_NESTING,
    MAX_YAML_BYTES,
)
from mesa_vision.errors import InputError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn what goes wrong while a file is taken apart into a message that names it."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f'{path}: cannot be read: {error.strerror or error}') from error
    except KeyError as error:
        raise InputError(f'{path}: damaged {what}: {error} is missing') from error
    except RecursionError as error:
        raise _too_deep(path) from error
    except (ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError) as e:
        raise InputError(f'{path}: damaged {what}: {str(e)[:200]}') from e


def read_bytes(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> bytes:
    """The content of a file that is no larger than the limit."""
    with reading(path, 'file'), open(path, 'rb') as file:
        if path.stat().st_size <= limit:
            content = file.read() if path.is_file() else file.read(limit + 1)
            if len(content) <= limit:
                return content
    raise InputError(f'{path}: larger than the limit of {limit // 10**6} MB')


def decode(content: bytes) -> str:
    """UTF-8, or UTF-16 behind its byte order mark. Other bytes become U+FFFD."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode('utf-16' if wide else 'utf-8-sig', errors='replace')


def read_json(path: Path) -> Any:
    """Parse a JSON file."""
    content = read_bytes(path)
    check_values(path, sum(map(content.count, (b',', b'[', b'{'))))
    with reading(path, 'JSON'):
        document = json.loads(content)
    level = [document]
    for _ in range(MAX_NESTING):
        level = [
            child
            for node in level
            if isinstance(node, list | dict)
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, list | dict)
        ]
    if level:
        raise _too_deep(path)
    return document


def read_xml(path: Path) -> Element:
    """Parse an XML file. Entities are refused, so it can neither swell nor read other files."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse

    content = read_bytes(path)
    check_values(path, sum(map(content.count, (b'<', b'=', b';'))) + 2 * content.count(b','))
    depth = 0
    with reading(path, 'XML'):
        events = iterparse(io.BytesIO(content.lstrip()), ('start', 'end'))
        try:
            for event, _ in events:
                depth += 1 if event == 'start' else -1
                if depth > MAX_NESTING:
                    raise _too_deep(path)
        except DefusedXmlException as error:
            raise InputError(f'{path}: declares XML entities, which are not allowed') from error
    root: Element = events.root
    return root


def read_yaml(path: Path) -> Any:
    """Parse a small YAML file. Values stay text, so that `01` and `no` can be names."""
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            keys = Counter(key.value for key, _ in node.value)
            if repeated := [key for key, count in keys.items() if count > 1]:
                raise InputError(f'{path}: the name {repeated[0]!r} is there twice')
            return super().construct_mapping(node, deep)

    with reading(path, 'YAML'):
        text = read_bytes(path, MAX_YAML_BYTES).decode('utf-8-sig').expandtabs(2)
        depth = 0
        try:
            for event in yaml.parse(text, Loader):
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                if depth > MAX_NESTING:
                    raise _too_deep(path)
                if isinstance(event, yaml.AliasEvent):  # A few of them can unfold to gigabytes.
                    raise InputError(f'{path}: write out what *{event.anchor} stands for')
            return yaml.load(text, Loader)
        except yaml.YAMLError as error:
            raise InputError(f'{path}: not valid YAML: {" ".join(str(error).split())}') from error


def check_values(path: Path, count: int) -> None:
    """Refuse a file by its number of separators, before parsing it costs time and memory."""
    if count > MAX_ANNOTATION_VALUES:
        raise InputError(f'{path}: holds more than the limit of {MAX_ANNOTATION_VALUES:,} values')


def _too_deep(path: Path) -> InputError:
    return InputError(f'{path}: nested deeper than the limit of {MAX_NESTING} levels')
