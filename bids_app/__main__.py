"""`python -m bids_app` is `fcbiotype`."""

from bids_app.cli.main import main

raise SystemExit(main())
