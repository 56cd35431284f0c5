"""`python -m explore57.app`, for launchers that want a module."""

from .main import main

if __name__ == "__main__":
    main()
