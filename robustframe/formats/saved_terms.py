"""What the terms of a model have learned, as a saved fit holds it. The formula itself is in the options."""

import base64
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from robustframe.columns.terms import Terms, check_width, formula_of
from robustframe.errors import RobustFrameError
from robustframe.options import Options

# What reading may raise where the entries were not written by `write_terms`.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OSError, StopIteration, pa.ArrowException)


def write_terms(terms: Terms) -> dict[str, Any]:
    return {
        "kind": "formula" if terms.role == "y" else "columns",
        "levels": {str(label): _write_levels(levels) for label, levels in terms.levels.items()},
        "transforms": dict(terms.states),
        "kinds": {str(name): kind for name, kind in terms.kinds.items()},
    }


def read_terms(entries: Mapping[str, Any], options: Options) -> Terms:
    try:
        role = "y" if entries["kind"] == "formula" else "x"
        formula = formula_of(options, () if role == "y" else [options.y])
        texts, kinds = _by_name(entries["levels"], options), _by_name(entries["kinds"], options)
        terms = Terms(
            formula=formula,
            role=role,
            intercept=formula.intercept and options.intercept,
            levels={
                factor.label: _read_levels(text)
                for factor in formula.factors
                if (text := texts.get(str(factor.label))) is not None
            },
            states={label: list(map(float, state)) for label, state in entries.get("transforms", {}).items()},
            kinds={name: kinds[str(name)] for name in formula.x_columns},
        )
        check_width(len(terms.names))
    except RobustFrameError:
        raise
    except _MALFORMED as error:
        raise RobustFrameError(
            f"The saved terms are damaged ({error!r:.100}). Fit the model again."
        ) from None
    return terms


def _by_name(entries: Any, options: Options) -> Mapping[str, Any]:
    """Saved fits of version 1 list these in the order of x."""
    return dict(zip(map(str, options.x), entries, strict=True)) if isinstance(entries, list) else entries


def _write_levels(levels: pa.Array) -> str:
    """An Arrow stream in base 64, since JSON would lose the type of dates, decimals and large integers."""
    batch, sink = pa.record_batch({"levels": levels}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return base64.b64encode(sink.getvalue()).decode("ascii")


def _read_levels(text: str) -> pa.Array:
    batch = pa.ipc.open_stream(base64.b64decode(text, validate=True)).read_next_batch()
    batch.validate(full=True)
    return batch.column("levels")
