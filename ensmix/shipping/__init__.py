"""The files of an export that are for use without ensmix."""
