"""From span and label scores to 1-best trees and packed forests with exact posteriors."""
