"""One input's work, and the workers, ledger and cluster that take a library through it."""
