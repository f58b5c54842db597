"""The translation models. Each is a syntax method on a backbone."""
