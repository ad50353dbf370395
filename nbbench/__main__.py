"""``python -m nbbench``."""

from nbbench._cli.main import main

raise SystemExit(main())
