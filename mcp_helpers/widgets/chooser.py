"""Pick a provider, test it, and write the choice to `.env`."""

import os

import ipywidgets as w

from ..errors import CourseError
from ..providers import PROVIDERS, chat_model, split
from ..redaction import HIDDEN, redact, remember
from ..settings import setting
from ..views import markup as m
from .base import Panel
from .controls import field, row


class ModelChooser(Panel):
    def __init__(self) -> None:
        super().__init__()
        self._keys: dict[str, str] = {}  # by provider, so that none is sent to another
        chosen, _ = split(setting("COURSE_MODEL"))
        options = [(provider.title, name) for name, provider in PROVIDERS.items()]
        self.provider = field(
            w.Dropdown, "Provider", options=options, value=chosen if chosen in PROVIDERS else "practice"
        )
        self.name = field(w.Text, "Model", placeholder="its name, as the provider writes it")
        self.url = field(w.Text, "Base URL")
        self.key = field(w.Password, "API key", continuous_update=False)
        self.provider.observe(self.guarded(self.show_provider), "value")
        self.key.observe(self.guarded(self.take_key), "value")
        self.save_button = self.starter("Test and save", self.test_and_save, button_style="primary")
        buttons = row(self.save_button, self.stop_button)
        self.children = [self.provider, self.name, self.url, self.key, buttons, self.message]
        self.show_provider()

    def show_provider(self) -> None:
        provider = PROVIDERS[name := self.provider.value]
        chosen, model = split(setting("COURSE_MODEL"))
        self.name.value = (model if chosen == name else "") or provider.model
        self.url.value = redact(setting("COURSE_BASE_URL")) if chosen == name else ""
        self.url.placeholder = provider.base_url or "http://localhost:8000/v1"
        for box, shown in ((self.name, name != "practice"), (self.url, name != "practice"), (self.key, provider.key)):
            box.layout.display = None if shown else "none"
        self.take_key()

    def take_key(self) -> None:
        """A widget's value can be saved with the notebook, so the key moves out as soon as it arrives."""
        name = self.provider.value
        if typed := self.key.value.strip().strip("\"'"):
            remember(typed)
            self._keys[name] = typed
        self.key.value = ""
        known = "A key is already set. Type here to replace it." if setting(PROVIDERS[name].key) else "Paste it here"
        self.key.placeholder = "Got it. It is kept out of the notebook." if name in self._keys else known

    async def test_and_save(self) -> m.Html:
        from ..checks import check_model
        from ..envfile import write_settings

        provider = PROVIDERS[name := self.provider.value]
        spec = name if name == "practice" else f"{name}:{self.name.value.strip()}"
        url = setting("COURSE_BASE_URL") if HIDDEN in self.url.value else self.url.value.strip()
        values = {"COURSE_MODEL": spec, "COURSE_BASE_URL": url}
        if key := self._keys.get(name):
            values[provider.key] = key
        for setting_name, value in values.items():
            if os.environ.get(setting_name, "").strip() not in ("", value):
                raise CourseError(f"{setting_name} is set in the environment, which wins over .env. Unset it first.")
        try:
            verdict = await check_model(chat_model(spec, base_url=url or provider.base_url, api_key=key))
        finally:
            self.url.value = redact(self.url.value)
        write_settings(values)
        return m.box(m.GREEN, f"{verdict}. Saved in .env: from now on, chat_model() gives this model.")
