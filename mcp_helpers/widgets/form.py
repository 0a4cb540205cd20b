"""A form made from a JSON schema."""

from typing import Any

import ipywidgets as w

from ..errors import CourseError
from ..people import field_value
from ..views import markup as m
from ..views.words import one_line, pretty
from .controls import field, html


def choices(schema: dict[str, Any]) -> list[tuple[str, Any]]:
    if schema.get("type") == "boolean":
        return [("true", True), ("false", False)]
    titled = [
        each for each in schema.get("oneOf") or schema.get("anyOf") or [] if isinstance(each, dict) and "const" in each
    ]
    return [(str(each.get("title", each["const"])), each["const"]) for each in titled] or [
        (str(value), value) for value in schema.get("enum", [])
    ]


class Form(w.VBox):
    def __init__(self, schema: dict[str, Any]) -> None:
        self.rules = {
            name: rule if isinstance(rule, dict) else {} for name, rule in schema.get("properties", {}).items()
        }
        self.required = schema.get("required") or []
        self.inputs, rows = {}, []
        for name, rule in self.rules.items():
            label = name + " *" * (name in self.required)
            if options := choices(rule):
                default = next((value for _, value in options if value == rule.get("default")), None)
                box = field(w.Dropdown, label, options=[("", None), *options], value=default)
            elif isinstance(rule.get("items"), dict) and (options := choices(rule["items"])):
                picked = [value for _, value in options if value in (rule.get("default") or [])]
                box = field(w.SelectMultiple, label, options=options, value=picked, rows=min(len(options), 5))
            else:
                kind = rule.get("type", "text or JSON")
                hint = f"{kind}, as JSON" if kind in ("object", "array") else str(kind)
                default = f"; by default {pretty(rule['default'], None)}" if "default" in rule else ""
                box = field(w.Textarea, label, rows=1, placeholder=hint + default)
            box.style.description_width = "11em"
            self.inputs[name] = box
            about = one_line(str(rule.get("description") or rule.get("title") or ""), 300)
            rows += [box, html(m.tag("div", m.muted(about), style="margin-left:11.6em"))] if about else [box]
        super().__init__(rows)

    def values(self) -> dict[str, Any]:
        """An empty box is left out, so that the default holds."""
        values = {}
        for name, box in self.inputs.items():
            if box.value not in (None, "", ()):
                try:
                    picked = list(box.value) if isinstance(box, w.SelectMultiple) else box.value
                    values[name] = field_value(box.value, self.rules[name]) if isinstance(box, w.Textarea) else picked
                except CourseError as error:
                    raise CourseError(f"{name}: {error}.") from None
            elif name in self.required and "default" not in self.rules[name]:
                raise CourseError(f"{name} is required. Fill it in.")
        return values
