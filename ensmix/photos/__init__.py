"""Makes a model from the user's own labelled images: `fit`, its updates, and `audit`."""
