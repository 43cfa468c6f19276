"""How the files were written, with commit 46706d0 as robustframe: python -m tests.model.saved.version2"""

import json

import robustframe as rf
from tests.model.saved.version2 import FOLDER, MODELS, fitted_rows, kept_rows, lines, new_rows, scores

if any(FOLDER.glob("*.fit")):
    raise SystemExit("These files stand for a release, and must not be written again.")

for name, (values, model) in MODELS.items():
    fit = rf.fit(fitted_rows(values), **model)
    fit.save(FOLDER / f"{name}.fit")
    new_rows(values).to_csv(FOLDER / f"{name}.rows.csv", index=False)
    for part, outcome in (("lines", lines), ("scores", scores)):
        columns = outcome(fit, kept_rows(name))
        entries = (f"{json.dumps(column)}: {json.dumps(found)}" for column, found in columns.items())
        (FOLDER / f"{name}.{part}.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
