"""Print a Markdown table, each row as soon as it is measured."""


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for line in (header, ["---"] * len(header)):
        _print_row(line)
    for row in rows:
        _print_row(row)


def _print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
