"""Fetch a file of a pretrained network, once: the only use of the internet."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from mesa_vision.errors import DownloadError, InputError

log = logging.getLogger(__name__)


def published_weights(repository: str, revision: str, instead: str) -> dict[str, NDArray[Any]]:
    """Read a network's weights from Hugging Face's cache, downloading them if need be."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = download(repository, revision, 'model.safetensors', instead)
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f'{path.resolve()}: damaged download: delete it') from error


def download(repository: str, revision: str, filename: str, instead: str = '') -> Path:
    """Return the file's place in Hugging Face's cache, downloading it if it is not there.

    A terminal shows a progress bar. `instead` tells a user without a network what else to do.
    """
    os.environ['HF_HUB_DISABLE_TELEMETRY'] = '1'
    import huggingface_hub.constants

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # If it was imported before.
    file: dict[str, Any] = {'repo_id': repository, 'filename': filename, 'revision': revision}
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(**file), str):
        return Path(cached)
    log.info('downloading %s of %s, once', filename, repository)
    huggingface_hub.logging.set_verbosity_error()
    try:
        # Asking first fails at once without a network, where the download would keep retrying.
        huggingface_hub.get_hf_file_metadata(
            huggingface_hub.hf_hub_url(**file), token=False, timeout=10
        )
        return Path(huggingface_hub.hf_hub_download(**file, token=False))
    except Exception as error:  # Its HTTP libraries' errors share no narrower base.
        cause = str(error.__cause__ or error).strip().partition('\n')[0]
        raise DownloadError(
            f'cannot download {repository} from Hugging Face ({cause}): connect to the network '
            'for this one download' + (instead and f', or {instead}')
        ) from error
