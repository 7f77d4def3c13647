"""What `scripts/benchmark.py` runs. Each part sets us beside a peer in one run and returns tables."""
