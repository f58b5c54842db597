"""Reading what is compared: the translations, the references, and how each system was made."""
