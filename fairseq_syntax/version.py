"""The version is stated here, and not read from the installed metadata, which an editable install leaves behind."""

VERSION = "0.2.0"
