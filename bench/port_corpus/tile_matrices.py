"""Prints morecantile's tiles, at stored zoom levels and at one that it has to work out."""

import morecantile

for name in ("WebMercatorQuad", "WorldCRS84Quad"):
    grid = morecantile.tms.get(name)
    for zoom in (3, grid.maxzoom + 2):
        matrix = grid.matrix(zoom)
        print(name, zoom, matrix.scaleDenominator, matrix.cellSize, matrix.matrixWidth, matrix.pointOfOrigin)
    tile = grid.tile(13.4, 52.5, 9)
    print(name, tile, grid.bounds(tile))
