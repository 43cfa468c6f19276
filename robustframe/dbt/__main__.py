"""python -m robustframe.dbt > tests/generic/robust_check.sql"""

from importlib import resources

if __name__ == "__main__":
    print(resources.files(__package__).joinpath("robust_check.sql").read_text("utf-8"), end="")
