"""python -m robustframe"""

from robustframe.cli.main import main

if __name__ == "__main__":
    main()
