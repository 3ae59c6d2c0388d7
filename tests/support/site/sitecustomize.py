"""Python imports this at start-up from PYTHONPATH, which is how the tests' child processes get the loopback guard."""

import loopback_guard

loopback_guard.install()
