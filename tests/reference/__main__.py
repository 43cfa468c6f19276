"""Make lmrob.json again: python -m tests.reference"""

import json
from pathlib import Path

from tests.reference import REFERENCES, VALUES
from tests.rscript import run_r

request = {
    reference.name: {
        "table": reference.table().to_dict("list"),
        "formula": reference.formula,
        "method": reference.options.get("method", "mm").upper(),
        "efficiency": reference.options.get("efficiency", 0.95),
    }
    for reference in REFERENCES
}
answer = run_r(Path(__file__).with_name("lmrob.R"), request)
# One fit to a line, so that a diff shows which of them changed.
fits = ",\n".join(
    f'"{name}":{json.dumps(fit, separators=(",", ":"))}' for name, fit in answer["fits"].items()
)
VALUES.write_text(f'{{"made_by":"{answer["made_by"]}","fits":{{\n{fits}\n}}}}\n')
