"""Plain torch: the syntax methods and the two backbones."""
