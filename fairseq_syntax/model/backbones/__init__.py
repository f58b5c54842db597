"""The two backbones. Each has an encoder that ends in a `Memory` and a decoder that attends to it."""
