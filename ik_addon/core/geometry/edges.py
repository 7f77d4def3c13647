"""Edges of the ground that lie between the points of a cluster, as a stair's nose does under a sole."""

from typing import NamedTuple

import numpy as np

from ..arrays import LEVEL, UP, Bools, Floats, Ints, dot, unit
from .surface import Proximity, Surface
from .terrain import EDGE

SECTIONS, CUTS = 4, 3  # into which a segment is cut, and how often, to find the edge under it
NEAR = 0.03  # sizes: ground within this of the highest is the same, and an edge further from a segment is not sought


class Crossings(NamedTuple):
    """Each is a point of a cluster that answers for an edge, which is a share of the way toward another."""

    clusters: Ints
    points: Ints
    others: Ints
    shares: Floats

    def among(self, clusters: Ints) -> "Crossings":
        """Numbered as these `clusters` are, which are in order."""
        rows = np.searchsorted(clusters, self.clusters)
        own = np.append(clusters, -1)[rows] == self.clusters
        return Crossings(rows[own], self.points[own], self.others[own], self.shares[own])

    def or_else(self, other: "Crossings", is_other: Bools) -> "Crossings":
        """These, and in their place the `other` ones for the points that are marked by cluster."""
        own, theirs = ~is_other[self.clusters, self.points], is_other[other.clusters, other.points]
        return Crossings(*(np.append(a[own], b[theirs]) for a, b in zip(self, other, strict=True)))

    def onto_edges(self, blends: Floats) -> Floats:
        """`blends` `(clusters, count, points)`, where a point that answers for an edge stands for the spot on that."""
        if len(self.shares):
            passed = blends[self.clusters, :, self.points] * self.shares[:, None]
            blends[self.clusters, :, self.points] -= passed
            np.add.at(np.swapaxes(blends, 1, 2), (self.clusters, self.others), passed)
        return blends


NO_CROSSINGS, NO_SEGMENTS = Crossings._make(np.zeros((4, 0), int)), np.zeros((0, 3), int)


def _heights_under(points: Floats, near: Proximity) -> Floats:
    """Of the ground under each point; infinite for one that is at a wall."""
    upward = near.normals[..., 2]
    return np.where(upward > 0.5, points[..., 2] - near.distances / np.maximum(upward, 0.5), np.inf)


def _straddling(points: Floats, grounds: Floats, on_edge: Bools, size: float) -> Ints:
    """Segments from a cluster's lowest points over the higher ground to its lowest over the lower."""
    clusters = np.flatnonzero(on_edge)
    grounds, heights = grounds[clusters], points[clusters, :, 2]
    is_upper = grounds > np.where(np.isfinite(grounds), grounds, -np.inf).max(1, keepdims=True) - NEAR * size
    upper, lower = (np.argsort(np.where(side, heights, np.inf), axis=1)[:, :3] for side in (is_upper, ~is_upper))
    return np.stack(np.broadcast_arrays(clusters[:, None, None], upper[:, :, None], lower[:, None]), -1).reshape(-1, 3)


def mind_edges(
    surface: Surface, points: Floats, frames: Ints, near: Proximity, size: float, segments: Ints = NO_SEGMENTS
) -> Crossings:
    """Where an edge comes nearer to a segment than the ground does to its ends, the next end answers for it in `near`.

    `segments` are rows of a cluster and two of its points, between which the skin is known to run straight.
    """
    edge, grounds = EDGE * size, _heights_under(points, near)
    cluster, one, other = np.concatenate([segments, _straddling(points, grounds, near.on_edge, size)]).T
    first, second = grounds[cluster, one], grounds[cluster, other]
    rows = np.flatnonzero((first > second + edge) | (second > first + edge))
    cluster, (upper, lower) = (
        cluster[rows],
        np.where((first < second)[rows], (other[rows], one[rows]), (one[rows], other[rows])),
    )
    top, start, stop, normal = (
        grounds[cluster, upper],
        points[cluster, upper],
        points[cluster, lower],
        near.normals[cluster, upper],
    )
    onward = top - dot(normal * LEVEL, stop - start) / np.maximum(normal[:, 2], 0.1)
    is_step = (grounds[cluster, lower] < onward - edge) & (start[:, 2] > top - edge)
    # A segment that is not known to be skin counts only if it may come nearer than all of the cluster's points.
    nearest = np.where(rows < len(segments), start[:, 2] - top, near.distances.min(1)[cluster] - edge / 8)
    rows = np.flatnonzero(is_step & (stop[:, 2] - onward < np.minimum(nearest, NEAR * size)))
    if not len(rows):
        return NO_CROSSINGS
    cluster, upper, lower, top, start, stop, onward = (
        each[rows] for each in (cluster, upper, lower, top, start, stop, onward)
    )
    along, length, rows = np.zeros(len(rows)), np.ones(len(rows)), np.arange(len(rows))
    over, drop = start[:, 2] - top, start[:, 2] - top - (stop[:, 2] - onward)
    for _ in range(CUTS):
        length[rows] /= SECTIONS
        shares = along[rows, None] + length[rows, None] * np.arange(1, SECTIONS)
        places = start[rows, None] + shares[..., None] * (stop - start)[rows, None]
        places[..., 2] = top[rows, None] + shares * (onward - top)[rows, None] + edge
        gaps = surface.closest(places.reshape(-1, 1, 3), frames[cluster[rows]].repeat(SECTIONS - 1)).distances
        along[rows] += length[rows] * np.logical_and.accumulate(gaps.reshape(shares.shape) < 1.5 * edge, axis=1).sum(1)
        # It is sought more finely only where that may change the distance by much of it, or the skin may pivot there.
        least = over - along * drop
        is_open = (length * drop > np.maximum(least, edge) / SECTIONS**2) | (least < edge) & (length > SECTIONS**-2)
        if not len(rows := np.flatnonzero(is_open)):
            break
    along, way = along + length / 2, unit(stop - start)
    across, point = unit(UP - way[:, 2:] * way), np.where(along < 0.5, upper, lower)
    distances = (over - along * drop) * across[:, 2]
    order = np.argsort(distances)
    order = order[np.unique((cluster * points.shape[1] + point)[order], return_index=True)[1]]
    order = order[distances[order] < near.distances[cluster, point][order]]
    near.distances[cluster[order], point[order]] = distances[order]
    near.normals[cluster[order], point[order]] = across[order]
    return Crossings(*(each[order] for each in (cluster, point, upper + lower - point, np.minimum(along, 1 - along))))
