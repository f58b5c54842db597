"""The map from a method's output back to the width of the embeddings."""

from torch import nn


class ToWidth(nn.Linear):
    """This map starts by passing the token's embedding through, or the Transformer's positions would bury it."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.eye_(self.weight[:, : self.out_features])
