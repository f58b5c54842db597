"""One file per syntax method. Each works on both backbones."""
