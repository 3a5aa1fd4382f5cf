"""`repro bisect`: the release that brought a bug in, or fixed it."""
