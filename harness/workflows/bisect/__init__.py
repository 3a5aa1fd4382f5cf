"""The work of `repro bisect`: finding the release that brought a bug in, or fixed it."""
