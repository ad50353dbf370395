"""``python -m nbbench``."""

from nbbench._cli import main

raise SystemExit(main())
