"""Reading and writing the file formats of trees and forests."""
