"""Parsers: training, storage, states, trees and forests. The only code that knows supar."""
