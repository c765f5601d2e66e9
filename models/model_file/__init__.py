"""The model file: a line with the format's version and a checksum, then the packed model."""

from __future__ import annotations

import hashlib
import re
import zlib
from pathlib import Path

from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.files.output import replacing
from wirewren.feature_extraction.schema import FIELDS
from wirewren.models.model import Model
from wirewren.models.model_file.validation import is_sound
from wirewren.models.numeric.packing import pack, unpack

FORMAT = 1
MAX_BYTES = 1 << 28  # packed or compressed; a real model is a hundredth of this
_MALFORMED = (
    zlib.error,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)
_HEADER = re.compile(rb"wirewren model (\d{1,9}) (.*)")


def save_model(model: Model, path: Path) -> None:
    """Write the file in one step: a reader sees the old model or the new, never a part."""
    body = zlib.compress(pack(model), 9)
    header = f"wirewren model {FORMAT} sha256:{hashlib.sha256(body).hexdigest()}\n"
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not a regular file, so a model cannot replace it")
    try:
        with replacing(path, durable=True) as file:
            file.write(header.encode() + body)
    except OSError as error:
        raise InputError(f"{path}: cannot write the model: {error.strerror}") from error


def load_model(path: Path) -> Model:
    """Read a model file. It holds only names and numbers, so loading runs no code from it."""
    body = _checked_body(path)
    try:
        model = unpack(Model, zlib.decompressobj().decompress(body, MAX_BYTES))
        judges = model.judges.values()
        if unknown := {name for judge in judges for name in judge.features.names} - FIELDS.keys():
            raise InputError(
                f"{path}: the model reads {min(unknown)!r}, which this release lacks; "
                "upgrade wirewren"
            )
        sound = [is_sound(judge, is_of_profiles=False) for judge in judges]
        sound += [is_sound(judge, is_of_profiles=True) for judge in (model.profiles or {}).values()]
        if not judges or not all(sound):
            raise ValueError("its parts do not fit together")
    except _MALFORMED as error:
        raise InputError(f"{path}: the model file is malformed ({error})") from error
    return model


def _checked_body(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            first_line = file.readline(200)
            header = _HEADER.match(first_line)
            body = file.read(MAX_BYTES) if header else b""
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if not header:
        cause = "not a wirewren model file" if first_line else "the model file is empty"
        raise InputError(f"{path}: {cause}")
    if int(header[1]) > FORMAT:
        raise InputError(
            f"{path}: written by a newer wirewren (model format {int(header[1])}, "
            f"and this release reads up to {FORMAT}); upgrade wirewren"
        )
    if header[2] != f"sha256:{hashlib.sha256(body).hexdigest()}".encode():
        raise InputError(f"{path}: the model file is damaged or cut off (its checksum is wrong)")
    return body
