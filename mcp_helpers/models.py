"""`ChatOpenAI`, mended so that it also suits the other providers that speak its protocol."""

from typing import Any

import openai
from langchain_openai import ChatOpenAI

from .ollama import check_fit
from .settings import http_options


class ChatModel(ChatOpenAI):
    """Sends back what a provider attached to its reply: DeepSeek's reasoning, and Gemini's signature on each call."""

    provider: str = "custom"

    def __repr__(self) -> str:
        return label(self)

    __str__ = __repr__

    def _create_chat_result(self, response: Any, generation_info: dict[str, Any] | None = None) -> Any:
        result = super()._create_chat_result(response, generation_info)
        data = response if isinstance(response, dict) else response.model_dump()
        for generation, choice in zip(result.generations, data["choices"], strict=True):
            generation.message.additional_kwargs.update(extras(choice["message"]))
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        generation = super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs)
        if generation and chunk.get("choices"):
            generation.message.additional_kwargs.update(extras(chunk["choices"][0].get("delta") or {}))
        return generation

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **kwargs)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
            kept = message.additional_kwargs
            if "reasoning_content" in kept:
                sent["reasoning_content"] = kept["reasoning_content"]
            for call in sent.get("tool_calls", []):
                if call["id"] in kept.get("extra_content", {}):
                    call["extra_content"] = kept["extra_content"][call["id"]]
        if self.provider != "openai" and "max_completion_tokens" in payload:
            payload["max_tokens"] = payload.pop("max_completion_tokens")  # the others ignore the new name
        if self.provider == "ollama" and payload["messages"]:
            check_fit(str(self.openai_api_base), payload)
        return payload


def extras(message: dict[str, Any]) -> dict[str, Any]:
    calls = message.get("tool_calls") or []
    found = {
        "reasoning_content": message.get("reasoning_content"),
        "extra_content": {call.get("id"): call["extra_content"] for call in calls if call.get("extra_content")},
    }
    return {key: value for key, value in found.items() if value}


def label(model: Any) -> str:
    provider = getattr(model, "provider", "openai")
    return (
        f"{model.model_name} (the practice model: rules, not an LLM)"
        if is_practice(model)
        else f"{provider}:{model.model_name}"
    )


def is_practice(model: Any) -> bool:
    return bool(model.model_name.startswith("practice"))


def build(provider: str, name: str, url: str, key: str, options: dict[str, Any]) -> ChatModel:
    defaults: dict[str, Any] = {
        "http_client": openai.DefaultHttpxClient(**http_options(url)),
        "http_async_client": openai.DefaultAsyncHttpxClient(**http_options(url)),
        "use_responses_api": False,  # or some model names would switch it on, whatever the URL
        "stream_usage": True,
        "max_retries": 2,
    }
    # With no key at all, ChatOpenAI would send OPENAI_API_KEY to this URL.
    given: dict[str, Any] = {"model": name, "base_url": url, "api_key": key or "none"}
    return ChatModel(provider=provider, **given, **defaults | options)
