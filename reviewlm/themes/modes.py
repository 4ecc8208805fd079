"""Where unit vectors crowd, by mean shift (Comaniciu and Meer, 2002).

Unlike k-means, it has no random start and no k, and need not give every vector a home. So its modes hardly move when a
few vectors come or go.
"""

import numpy as np

NEAR = 0.5  # the cosine within which a vector pulls at a centre
SAME = 0.62  # and that above which two centres are one
SHIFTS, SEEDS, TETHER = 4, 3_000, 0.6


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


def pull(centres: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (centres @ vectors.T - NEAR).clip(min=0)


def modes(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The centres (K, D), the most crowded first."""
    density = np.concatenate([pull(part, vectors) @ weights for part in np.array_split(vectors, 8)])
    centres = vectors[np.argsort(-density, kind="stable")[:SEEDS]]
    for _ in range(SHIFTS):
        centres = unit(pull(centres, vectors) @ (weights[:, None] * vectors))
    left, found = centres[np.argsort(-pull(centres, vectors) @ weights, kind="stable")], []
    while len(left):
        found.append(left[0])
        left = left[1:][left[1:] @ left[0] < SAME]
    return np.reshape(found, (len(found), vectors.shape[1]))


def drawn(start: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """`start`, moved towards the mode nearest to it. A tether keeps it from straying to a larger crowd."""
    centre = start
    for _ in range(SHIFTS):
        centre = unit(TETHER * start + unit(pull(centre, vectors) @ vectors))
    return centre
