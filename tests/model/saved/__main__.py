"""Write the saved fits and what they give: python -m tests.model.saved"""

import json

import robustframe as rf
from tests.model.saved import FOLDER, MODELS, outcome, sales

for name, model in MODELS.items():
    fit = rf.fit(sales(150, 5), **model)
    fit.save(FOLDER / f"{name}.fit")
    lines = (f"{json.dumps(column)}: {json.dumps(values)}" for column, values in outcome(fit).items())
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
