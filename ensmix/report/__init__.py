"""Tables, plots and HTML pages, of one run or of many."""
