"""Importing this registers the ops with torch, as loading a saved graph that uses them requires."""

import fastops._interop.pytorch.library  # noqa: F401
