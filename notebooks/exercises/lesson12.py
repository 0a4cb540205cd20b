from . import exercise, expect


def question(message):
    form = {"type": "object", "properties": {"value": {"type": "string"}}}
    return {"method": "elicitation/create", "params": {"mode": "form", "message": message, "requestedSchema": form}}


def respond(asked):
    expect(isinstance(asked, dict) and "params" in asked, "give ask one whole value of inputRequests, not its name.")
    return {"action": "accept", "content": {"value": f"my answer to {asked['params']['message']}"}}


def play(call_tool, rounds, last):
    """A server that returns each of `rounds` as input_required and then `last`, and checks every retry."""
    results = [{"resultType": "input_required", **each} for each in rounds] + [last]
    sent = []

    def request(**params):
        expect(len(sent) < len(results), "you called again after a complete result. With no resultType, it is one.")
        same = (params.get("name"), params.get("arguments")) == ("price_stay", {"hotel": "Sample Garden Inn"})
        expect(same, "every request needs the name and the arguments: the server has forgotten them.")
        before = results[len(sent) - 1] if sent else {}
        wanted = {name: respond(asked) for name, asked in before.get("inputRequests", {}).items()}
        got, number = params.get("inputResponses") or {}, len(sent) + 1
        expect(got == wanted, f"request {number} should have the inputResponses {wanted}, but has {got}.")
        if "requestState" in before:
            expect(params.get("requestState") == before["requestState"], "hand back the latest requestState unchanged.")
        else:
            expect("requestState" not in params, "send a requestState only if the latest result had one.")
        sent.append(params)
        return results[len(sent) - 1]

    result = call_tool(request, "price_stay", {"hotel": "Sample Garden Inn"}, respond)
    expect(len(sent) == len(results), f"you stopped after request {len(sent)}, whose result was input_required.")
    expect(result == last, "return the complete result.")


@exercise(
    "12.1",
    hint="""
    Loop while result.get("resultType") == "input_required". Build the extra parameters afresh in each round, so that
    nothing is left from the one before. A result may have a requestState and no inputRequests.
    """,
    solution="""
    def call_tool(request, name, arguments, ask):
        result = request(name=name, arguments=arguments)
        while result.get("resultType") == "input_required":
            questions = result.get("inputRequests", {})
            extra = {"inputResponses": {key: ask(question) for key, question in questions.items()}}
            if "requestState" in result:
                extra["requestState"] = result["requestState"]
            result = request(name=name, arguments=arguments, **extra)
        return result
    """,
    mistake="""
    def call_tool(request, name, arguments, ask):
        result = request(name=name, arguments=arguments)
        while result.get("resultType") == "input_required":
            answers = {key: ask(question) for key, question in result["inputRequests"].items()}
            result = request(name=name, arguments=arguments, inputResponses=answers)
        return result
    """,
)
def keep_answering(call_tool):
    done = {"resultType": "complete", "content": [{"type": "text", "text": "620 yuan"}]}
    nights = {"inputRequests": {"stay": question("How many nights?")}}
    two = {"inputRequests": {"bed": question("Which bed?"), "meal": question("Breakfast?")}, "requestState": "a1"}
    for rounds in ([], [nights], [two, nights], [two, nights | {"requestState": "b2"}], [{"requestState": "c3"}]):
        play(call_tool, rounds, done)
    play(call_tool, [], {"content": done["content"]})


@exercise(
    "12.2",
    hint="""
    A result lists versions in supportedVersions, and error -32022 lists them in data["supported"]. Decide from that
    list. Any other error lists nothing, and means an old server.
    """,
    solution="""
    def opening(reply):
        error = reply.get("error")
        if error and error["code"] != -32022:
            return "handshake"
        versions = error["data"]["supported"] if error else reply["supportedVersions"]
        if "2026-07-28" in versions:
            return "stateless"
        return "handshake" if "2025-11-25" in versions else "neither"
    """,
    mistake="""
    def opening(reply):
        if "error" in reply:
            return "neither" if reply["error"]["code"] == -32022 else "handshake"
        return "stateless" if "2026-07-28" in reply["supportedVersions"] else "handshake"
    """,
)
def which_opening(opening):
    def unsupported(*versions):
        return {"error": {"code": -32022, "data": {"supported": list(versions), "requested": "2026-07-28"}}}

    for reply, wanted in [
        ({"supportedVersions": ["2026-07-28"]}, "stateless"),
        ({"supportedVersions": ["2025-11-25", "2026-07-28"]}, "stateless"),
        ({"error": {"code": -32601, "message": "Method not found"}}, "handshake"),
        ({"error": {"code": -32602, "message": "Invalid request parameters", "data": ""}}, "handshake"),
        (unsupported("2099-01-01"), "neither"),
        (unsupported("2099-01-01", "2025-11-25"), "handshake"),
        ({"supportedVersions": ["2025-11-25"]}, "handshake"),
    ]:
        try:
            got = opening(reply)
        except (AttributeError, LookupError, TypeError) as error:
            expect(False, f"for {reply} your code raised {type(error).__name__}: {error}")
        expect(got == wanted, f"for {reply} you return {got!r}, and it should be {wanted!r}.")
