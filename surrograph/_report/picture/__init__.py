"""The picture of a prediction's neighbourhood: a network, a sentence or a molecule.

    scene  ->  layout  ->  labels  ->  Drawing  ->  paint  ->  Canvas

`scene` chooses the nodes and edges, `layout` places them, and `labels` finds room for their names.
The `Drawing` that they make has no colours. `paint` colours it for matplotlib and for notebooks,
and the page's script colours the same drawing as the reader chooses rows.
"""

from surrograph._report.picture.drawing import Drawing, draw
from surrograph._report.picture.layout import Layout, LayoutOption, resolve_layout
from surrograph._report.picture.paint import paint
from surrograph._report.picture.scene import Focus, Scene, focused_scene, leading_scene
from surrograph._report.picture.shapes import Canvas

__all__ = [
    "Canvas",
    "Drawing",
    "Focus",
    "Layout",
    "LayoutOption",
    "Scene",
    "draw",
    "focused_scene",
    "leading_scene",
    "paint",
    "resolve_layout",
]
