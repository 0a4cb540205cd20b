"""The notebook's widgets. They take input and show views; the work is done on the background loop."""

from .chooser import ModelChooser
from .explorer import ToolExplorer
from .lab import PromptLab
from .panel import AgentPanel
from .run_view import RunView

__all__ = ["AgentPanel", "ModelChooser", "PromptLab", "RunView", "ToolExplorer"]
