"""Print Markdown tables, each row as soon as it is measured."""

import argparse


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for line in (header, ["---"] * len(header)):
        _print_row(line)
    for row in rows:
        _print_row(row)


def _print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_sections(description, sections):
    """The main function of a benchmark whose sections are a title, a header and a function of the seed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.only:
        title, header, measure = sections[name]
        print_table(title, header, measure(arguments.seed))
