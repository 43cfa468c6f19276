"""Generated daily sales of ten stores, with a slipped decimal point, a holiday and a store that grew.

Writes over-time.png in the current folder.
"""

import numpy as np
import pandas as pd

import robustframe as rf

random = np.random.default_rng(0)
days = pd.date_range("2025-03-01", "2025-07-31")
sales = pd.MultiIndex.from_product([list("ABCDEFGHIJ"), days], names=["store", "day"]).to_frame(index=False)
store, day = sales["store"], sales["day"]

usual = random.uniform(2_000, 9_000, 10).repeat(len(days)) * np.where(day.dt.day_of_week == 5, 1.3, 1.0)
sales["revenue"] = usual * random.normal(1, 0.04, len(sales))
sales.loc[(store == "A") & (day == "2025-04-09"), "revenue"] /= 10
sales.loc[day == "2025-05-01", "revenue"] *= 0.3
sales.loc[(store == "B") & (day >= "2025-06-16"), "revenue"] *= 1.5

model = {"y": "revenue", "by": "store", "time": "day"}
flagged = rf.flagged(rf.audit(sales, **model))
print(flagged[["store", "day", "revenue", "robust_fitted"]].to_string(index=False))
rf.plot(sales, **model, group=["A", "B"]).savefig("over-time.png")
