"""Audit a generated election: one line for each municipality, and the stations that stand off theirs.

Writes flagged.parquet, election.png and election-residuals.png in the current folder.
"""

import robustframe as rf

votes = rf.datasets.election()
model = {"y": "votes", "x": "valid_votes", "by": "municipality"}

# The smallest municipalities have too few stations for a line, so theirs are held against the region's.
audited = rf.audit(votes, **model, fallback="region")
rf.write_flagged(audited, "flagged.parquet")

flags, planted = audited["robust_outlier"], audited["planted"]
print(f"Checked {flags.count():,} of {len(votes):,} stations.")
print(
    f"Flagged {flags[planted].sum()} of the {planted.sum()} planted rows, and {flags[~planted].sum()} others."
)
print(audited[planted].groupby("planted_kind")["robust_outlier"].agg(planted="size", flagged="sum"))

# The usual rule: flag where |residual / scale| > 2.5.
textbook = rf.audit(votes, **model, spread="constant", pool=False, cutoff=2.5)["robust_outlier"]
print(f"The 2.5 rule flags {textbook[planted].sum()}, and {textbook[~planted].sum()} others.")

rf.plot(votes, **model, label="station").savefig("election.png")
largest = votes["municipality"].mode()[0]
rf.plot(votes, **model, label="station", kind="residuals", group=largest).savefig("election-residuals.png")
