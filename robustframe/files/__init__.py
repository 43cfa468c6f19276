"""Files: reading tables as people save them, writing them safely, and where they are stored."""
