"""`python -m ensmix.main --config FILE` is `ensmix train --config FILE`."""

import sys

from ensmix.cli import main

if __name__ == "__main__":
    sys.exit(main())
