"""`python -m explore57.app`, for launchers that want a module."""

import os
import sys

if __name__ == "__main__":
    if sys.path[0] == os.getcwd():  # noqa: PTH109 (before any further import, which a folder here could hide)
        del sys.path[0]
    from .main import main

    main()
