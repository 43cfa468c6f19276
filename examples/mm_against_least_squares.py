"""Ten stray rows in a hundred tilt the least-squares line. The MM line stays with the other ninety.

Writes mm-against-least-squares.png and biweight.png in the current folder.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import robustframe as rf

TUNING = 4.685061  # for 95% efficiency at the normal

rng = np.random.default_rng(0)
x = rng.uniform(0, 10, 90)
sound = np.c_[x, 5 * x + rng.normal(0, 5, 90)]
stray = rng.multivariate_normal([7, 150], 2 * np.eye(2), 10)
table = pd.DataFrame(np.r_[sound, stray], columns=["x", "y"])

print("The true slope is 5.")
for name, method in [("Least squares", "ols"), ("MM", "mm")]:
    slope = rf.fit(table, "y ~ x - 1", method=method, spread="constant").coefficients.iloc[0]
    print(f"{name}: {slope['estimate']:.2f} (standard error {slope['std_error']:.2f})")

flags = rf.audit(table, "y ~ x - 1", spread="constant")["robust_outlier"]
print(f"MM flags {flags[90:].sum()} of the 10 stray rows, and {flags[:90].sum()} of the 90 others.")
rf.plot(table, "y ~ x - 1", spread="constant").savefig("mm-against-least-squares.png")

# The reason: past the tuning constant, a residual costs the biweight no more and pulls no longer.
u = np.linspace(-7, 7, 281)
taper = np.maximum(1 - (u / TUNING) ** 2, 0)
curves = {
    "ρ: what a residual costs": (TUNING**2 / 6 * (1 - taper**3), u**2 / 2, (-0.3, 7)),
    "ψ: how hard it pulls on the line": (u * taper**2, u, (-3, 3)),
}
figure = Figure((7.2, 3), dpi=110, layout="constrained")
for axes, (title, (biweight, squares, limits)) in zip(figure.subplots(1, 2), curves.items(), strict=True):
    axes.plot(u, biweight, color="#1f6fb2", linewidth=1.8, label="Tukey's biweight")
    axes.plot(u, squares, color="#1f2933", linewidth=1.1, linestyle="--", label="least squares")
    axes.set(
        xlabel="residual / scale",
        ylim=limits,
        xticks=[-TUNING, 0, TUNING],
        xticklabels=["−c", "0", "c = 4.685"],
    )
    axes.set_title(title, loc="left", fontsize=11)
    axes.grid(color="#e9ecef")
    axes.spines[["top", "right"]].set_visible(False)
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
figure.savefig("biweight.png")
