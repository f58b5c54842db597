"""Words, trees and forests as plain data, and their file formats. No torch, fairseq or supar."""
