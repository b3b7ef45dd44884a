"""The paths that carry a link's score, or that lead into a node.

`search` lists them, `effects` measures them on the model, and `wording` puts them in sentences.
"""

from surrograph._paths.result import Paths, find_paths

__all__ = ["Paths", "find_paths"]
