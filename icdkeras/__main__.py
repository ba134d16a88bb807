import sys

from icdkeras.cli import main

sys.exit(main())
