"""`python -m jaxplore` is the `jaxplore` command."""

import sys

from jaxplore.cli import main

sys.exit(main())
