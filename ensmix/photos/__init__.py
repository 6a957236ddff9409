"""A user's own labelled images: finding them, decoding them once, and dividing them."""
