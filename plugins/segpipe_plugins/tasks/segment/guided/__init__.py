"""Reading seeds, a box, probabilities and models, and solving under them."""
