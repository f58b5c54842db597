"""From tokens to a data-bin that holds their syntax: parsers, trees, forests and the layers that store them."""
