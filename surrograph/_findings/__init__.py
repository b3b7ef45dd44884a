"""What many explanations say about the model: kinds of edge, and recurring small subgraphs."""
