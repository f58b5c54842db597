"""The map from a method's output back to the width of the embeddings."""

from torch import nn


class ToWidth(nn.Linear):
    """It starts by passing the token's own embedding through, which the Transformer's positions would else bury."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.eye_(self.weight[:, : self.out_features])
