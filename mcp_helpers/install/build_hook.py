"""Used only to build the wheel. pyproject.toml can move folders into mcp_helpers/course/, but not single files."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CourseFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for name in ("README.md", ".env.example"):
            if version != "editable" and Path(self.root, name).is_file():  # an editable install's copy would go stale
                build_data["force_include"][name] = f"mcp_helpers/course/{name}"
