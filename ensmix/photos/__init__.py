"""From the user's own labelled images to a model: `fit`, its updates, and `audit`."""
