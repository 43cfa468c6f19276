"""Generated tables for scans. Their noise is bounded, so that a test can name every flag."""

import numpy as np
import pandas as pd

# The cells that `spoiled_orders` changes, by row and column, with the name of each slip.
SLIPS = {
    (7, "total"): "x10",
    (40, "kilos"): "zero",
    (93, "total"): "swap with kilos",
    (93, "kilos"): "swap with total",
}


def orders(rows=600, seed=0):
    """Each product has its price, and `total` and `kilos` both follow `quantity`."""
    rng = np.random.default_rng(seed)
    product, quantity = rng.integers(3, size=rows), rng.integers(5, 80, rows)
    noise = rng.uniform(0.97, 1.03, (2, rows))
    return pd.DataFrame(
        {
            "order_id": np.arange(rows) + 5001,
            "product": np.array(["tea", "rice", "salt"])[product],
            "quantity": quantity,
            "total": (np.array([9.5, 4.2, 2.1])[product] * quantity * noise[0]).round(2),
            "kilos": (0.5 * quantity * noise[1]).round(2),
        }
    )


def spoiled_orders(rows=600):
    table = orders(rows)
    table.loc[7, "total"] = round(10 * table.loc[7, "total"], 2)
    table.loc[40, "kilos"] = 0.0
    table.loc[93, ["total", "kilos"]] = table.loc[93, ["kilos", "total"]].tolist()
    return table


def till(rows=1000, seed=0):
    """Each product has a fixed price, and `total` is exactly the price times a small quantity."""
    rng = np.random.default_rng(seed)
    product, prices = rng.integers(20, size=rows), rng.lognormal(3, 1, 20).round(2)
    quantity = rng.choice([1, 1, 1, 1, 2, 2, 3, 4, 5, 6, 10, 12], rows)
    table = pd.DataFrame({"product": [f"P{n}" for n in product], "price": prices[product]})
    return table.assign(quantity=quantity, total=(table["price"] * quantity).round(2))


# Each of these three gives a till with some sound but unusual rows, and says which rows they are.
def with_refunds(table, rng):
    signs = np.where(rng.random(len(table)) < 0.06, -1, 1)
    return table.assign(quantity=table["quantity"] * signs, total=table["total"] * signs), signs < 0


def with_market_prices(table, rng):
    varies = table["product"].isin(["P1", "P2"]).to_numpy()
    price = (table["price"] * np.where(varies, rng.uniform(0.8, 1.2, len(table)), 1)).round(2)
    return table.assign(price=price, total=(price * table["quantity"]).round(2)), varies


def with_shipping(table, rng):
    shipped = rng.random(len(table)) < 0.07
    shipping = (shipped * rng.uniform(3, 8, len(table))).round(2)
    return table.assign(shipping=shipping, total=(table["total"] + shipping).round(2)), shipped


def invoices(rows=300, seed=0):
    """Two columns are computed from the first, so each is all but a multiple of the others."""
    net = np.random.default_rng(seed).uniform(450, 550, rows).round(2)
    vat = (0.2 * net).round(2)
    return pd.DataFrame({"net": net, "vat": vat, "gross": (net + vat).round(2)})


def ballots(towns=60, candidates=4, seed=0):
    """A column for each candidate, and their sum. Support differs much between towns, and a little within."""
    rng = np.random.default_rng(seed)
    town = np.repeat(np.arange(towns), rng.integers(8, 50, towns))
    support = rng.dirichlet(np.linspace(12, 4, candidates), towns)[town]
    shares = np.array([rng.dirichlet(400 * each) for each in support])
    votes = rng.multinomial(rng.integers(300, 2000, len(town)), shares)
    table = pd.DataFrame(votes, columns=[f"candidate {n + 1}" for n in range(candidates)])
    return table.assign(valid=votes.sum(axis=1), town=[f"T{n}" for n in town])


def swap_candidates(table, candidates, share, seed=0):
    """The table with two candidates swapped in some rows, which moves a tenth of the votes or more."""
    rng, votes = np.random.default_rng(seed), table[candidates].to_numpy(float, copy=True)
    swapped = []
    for row in rng.permutation(len(table)):
        standing = np.flatnonzero(np.isfinite(votes[row]))
        pair = rng.permutation(standing)[:2]
        if len(pair) == 2 and np.ptp(votes[row, pair]) >= 0.1 * np.nansum(votes[row]) > 0:
            votes[row, pair] = votes[row, pair[::-1]]
            swapped.append(row)
        if len(swapped) >= share * len(table):
            break
    return table.assign(**dict(zip(candidates, votes.T, strict=True))), swapped


def measurements(rows, columns, seed=0):
    """Positive amounts that share four hidden causes, beside a label that shifts them."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(20, size=rows)
    causes = rng.normal(size=(rows, 4)) + rng.normal(size=(20, 4))[kind]
    logs = 5 + causes @ rng.normal(0, 0.25, (4, columns)) + rng.normal(0, 0.05, (rows, columns))
    table = pd.DataFrame(np.exp(logs).round(2), columns=[f"m{n}" for n in range(columns)])
    return table.assign(kind=pd.Categorical.from_codes(kind, [f"k{n}" for n in range(20)]))


def slips_of(cells):
    """The flagged cells of a pandas frame, as `SLIPS` has them."""
    return {
        (row, column): None if pd.isna(slip) else slip
        for row, column, slip in zip(cells["row"], cells["column"], cells["slip"], strict=True)
    }
