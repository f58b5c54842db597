"""The best dependency tree with one root: Chu-Liu-Edmonds in Tarjan's form, in quadratic time.

supar's decoder copies the scores for each cycle and runs again for each root, which can take longer than the network.
"""

import numpy as np
import torch
from torch import Tensor


def best_single_rooted_tree(s_arc: Tensor) -> Tensor:
    """Find the best heads [n + 1] from the scores [dependent, head], in which the root comes first."""
    size = len(s_arc)
    heads: dict[int, int] = {}
    # A group's arc stays unless a larger group's arc already enters it.
    for group, arc in reversed(_contract(s_arc.float().nan_to_num().double().numpy())):
        if heads.keys().isdisjoint(group):
            heads[arc // size] = arc % size
    return torch.tensor([heads.get(word, 0) for word in range(size)])


def _contract(scores: np.ndarray) -> list[tuple[list[int], int]]:
    """List each group of words with its best arc, as a flat index.

    Groups on a cycle merge, and the last group hangs from the root.
    """
    np.fill_diagonal(scores, -np.inf)
    arcs = np.arange(scores.size).reshape(scores.shape)  # the arc that each score stands for
    groups = {word: [word] for word in range(1, len(scores))}
    chosen, path = [], [1]
    while len(groups) > 1:
        last = path[-1]
        head = int(scores[last, 1:].argmax()) + 1
        chosen.append((groups[last], int(arcs[last, head])))
        scores[last] -= scores[last, head]  # any other arc into the group replaces this one
        if head not in path:
            path.append(head)
            continue
        while (other := path[-1]) != head:
            for values, sources in ((scores, arcs), (scores.T, arcs.T)):
                better = values[other] > values[head]
                np.copyto(values[head], values[other], where=better)
                np.copyto(sources[head], sources[other], where=better)
            scores[:, other] = -np.inf
            groups[head] = groups[head] + groups.pop(path.pop())
        scores[head, head] = -np.inf
    return [*chosen, (groups[1], int(arcs[1, 0]))]
