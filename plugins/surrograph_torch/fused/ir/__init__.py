"""The intermediate representation: what a recorded forward pass is made of."""
