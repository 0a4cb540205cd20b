"""Pure functions from a run to text or HTML, shared by the notebook, the widgets, the terminal and the saved files."""
