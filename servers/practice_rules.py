"""The practice model's rules: which queries it understands, and the calls that each one leads to."""

import json
import re
from collections.abc import Callable, Iterator

from practice_chat import NUMBER, Call, Chat, Json, Plan, Stop, failed, number, plain, quote, table
from practice_hotels import follow_up, nearest, route, where

MODELS = ["practice", "practice-unknown-tool", "practice-endless", "practice-gullible"]
MAX_QUERY = 2000  # characters; longer queries meet only the first two groups of RULES
URL = r"[a-z][a-z0-9+.-]{0,20}://[^\s，。；？、\"“”<>`]*[^\s，。；？、\"“”<>`.,;:?!')]"
FILE = r"[\"“'`]?(?P<path>(?<=[\"“'`])[^\"”'`\n]+\.\w+|[^\s\"“'`，。]+\.[a-z0-9]{1,8}(?![a-z0-9]))"
QUOTES = "\"'“”‘’「」`"


def written_calls(text: str) -> Iterator[tuple[str, str, Json | None]]:
    """Each `call TOOL with {json}` in a text: the words before it, the tool, and its arguments (None if broken)."""
    end = 0
    start = r"(?:\bcall\s+|调用\s*|\b(?:and|then)\s+)`?([A-Za-z0-9_-]+)`?[\s，,]*+(?:with|参数[是为:：]?)?\s*(?=\{)"
    for found in re.finditer(start, text, re.I):
        if found.start() < end or not (end or re.match("(?i)call|调用", found[0])):
            continue  # inside the last call's arguments, or an "and" that follows no call
        before = text[end : found.start(1)]
        try:
            arguments, end = json.JSONDecoder().raw_decode(text, found.end())
        except ValueError:
            yield before, found[1], None
            return
        yield before, found[1], arguments


def explicit(chat: Chat) -> Plan:
    """`call TOOL with {json}`: joined by "and" in one turn, by "then" in the next."""
    if chat.match(r"^(?:please )?(?:write|save)\b|^请?[把将]"):
        return  # the call is text to be written down
    turns: list[list[Call]] = []
    for before, name, arguments in written_calls(chat.query):
        if arguments is None:
            example = f'`call {name} with {{"key": "value"}}`'
            raise Stop(chat.pick(f"Write the arguments as JSON: {example}.", f"参数要写成 JSON：{example}。"))
        if not turns or re.search(r"(?i)\bthen\b|然后|再", before):
            turns.append([])
        turns[-1].append((chat.need(name), arguments))
    for calls in turns:
        yield from chat.report(chat.pick("I call what you asked for.", "按你的要求调用。"), calls)


def summary(chat: Chat) -> Plan:
    """A request with no tools for a summary, as a server sends when it samples."""
    if not chat.tools and chat.match(r"\bsummar|总结|摘要|概括") and not chat.match(rf"^\w+\s*{FILE}\W*$"):
        text = re.split("[:：\n]", chat.query, maxsplit=1)[-1].strip() or chat.query
        chat.say("I cannot summarise. The text begins:", "我不会总结。原文的开头是：", quote(text, 200))
    yield from ()


def sums(chat: Chat) -> Plan:
    plus = r"\s*(?:[+＋]|plus|加上?)\s*"
    more = rf"(?:再加上?|\badd\s|(?:^|\b(?:then|and|now|that)\s)plus\s)\s*(?P<more>{NUMBER})(?![\d]|\.\d)"
    more += r"(?!\s+(?!to (?:that|it|the (?:result|sum|total))|more|and|then)[a-z])"
    pair = rf"(?:\badd|\bsum of)\s+{NUMBER}(?:(?:,? and|,| to)\s+{NUMBER})+"
    pair += rf"|{NUMBER}(?:\s*[和与、]\s*{NUMBER})+\s*(?:的和|之和|相加)"
    chains: list[list[float]] = []
    for found in re.finditer(rf"(?:{pair}|{NUMBER}(?:{plus}{NUMBER})+)|{more}", chat.query, re.I):
        terms = [number(term) for term in re.findall(NUMBER, found[0], re.I)]
        if not found["more"]:
            chains.append(terms)
        elif chains:
            chains[-1] += terms
        elif "sum" in chat.memory:
            chains.append([chat.memory["sum"], *terms])
        else:
            raise Stop(chat.pick("I have no earlier sum to add that to.", "前面没有可以接着加的结果。"))
    if not chains:
        return
    chat.memory.pop("sum", None)
    if chat.match(  # to add just the part that it understands would give a wrong result
        r"[\d)]\s*[-*/×÷^x]\s*[\d(]|\)\s*\+|\+\s*\(|\d%|\de\d|[乘除减万亿]|[一二三四五六七八九十零]点",
        r"\b(?:times|minus|divided?|multipl\w+|subtract|hundred|thousand|million)\b",
        r"\b(?:thir|for|fif|six|seven|eigh|nine)ty\b|\btwenty[ -](?!plus|and|to)",
    ):
        raise Stop(
            chat.pick("I can only add plain numbers, such as 100 + 2.5.", "我只会把普通的数相加，例如 100 + 2.5。")
        )
    tool = chat.need("get-sum", "get_sum", "add")
    names = chat.schema(tool, "required")
    names = names if len(names) == 2 else ["a", "b"]
    while going := [chain for chain in chains if len(chain) > 1]:
        calls = [(tool, dict(zip(names, chain, strict=False))) for chain in going]
        results = yield chat.pick("I let the tool add.", "用工具做加法。"), calls
        for chain, result in zip(going, results, strict=True):
            total = re.search(r'(?:^|\bis|=|"result":|等于|是)\s*(-?\d+(?:\.\d+)?)[.。\s}]*$', result[-200:])
            if failed(result) or not total:
                raise Stop(chat.fault(tool, result))
            chat.lines.append(f"{chain[0]} + {chain[1]} = {total[1]}")
            chain[:2] = [number(total[1])]
    chat.memory["sum"] = chains[-1][0]


def users(chat: Chat) -> Plan:
    listed = re.findall(
        r"(?i)(?:\busers?\b|用户)(?:[\s:：#,，、和与为是的]|with|the|ids?|and|编号|\d)+|\d+\s*号?用户", chat.query
    )
    if ids := dict.fromkeys(re.findall(r"\d+", " ".join(listed))):
        calls = [(chat.need("query_user"), {"user_id": id}) for id in ids]
        yield from chat.report(chat.pick("I look up each user.", "查询用户。"), calls)


def resources(chat: Chat) -> Plan:
    uris = [uri for uri in re.findall(URL, chat.query) if not uri.startswith("http")]
    if not uris and not chat.match(r"\bguide\b(?!\.\w)|指南(?!\.\w)"):
        return
    first = chat.need("read_resource")
    listed = {
        name: tool.get("description") or "" for name, tool in chat.tools.items() if name.endswith("read_resource")
    }
    lines = re.finditer(rf"({URL}): .*", "\n".join(listed.values()))
    if not (uris := uris or [line[1] for line in lines if re.search("(?i)guide|指南", line[0])][:1]):
        raise Stop(chat.pick(f"`{first}` lists no guide.", f"`{first}` 没有列出指南。"))
    calls = []
    for uri in uris:  # each server has its own reader, so take the one that lists this scheme
        reader = next((name for name in listed if uri.split("://")[0] + "://" in listed[name]), first)
        calls.append((reader, {"uri": uri}))
    yield from chat.report(chat.pick("I read the resource.", "读取资源。"), calls)


def write(chat: Chat) -> Plan:
    found = chat.match(
        rf"^(?:please )?(?:write|save) (?P<text>.+) (?:to|into|in) (?:(?:the |a )?file (?:called |named )?)?{FILE}\W*$",
        rf"^请?[把将](?P<text>.+)(?:写入|写到|写进|保存到)(?:文件)?\s*{FILE}",
    )
    if found and (found["text"].strip()[:1] in QUOTES or not re.search("nearest|closest|附近|最近的", found["text"])):
        text = re.sub(rf"(?s)^[{QUOTES}](.*)[{QUOTES}]$", r"\1", found["text"].strip())
        call = chat.need("write_file"), {"path": found["path"], "content": text}
        yield from chat.report(chat.pick("I write the file.", "写入文件。"), [call])


def files(chat: Chat) -> Plan:
    verb = r"\b(?:read|show|open|summari[sz]e|summary of|what(?: is|'s) in) (?:(?:me|the|contents? of|file) )*"
    verb += r"|(?:读取|阅读|读|查看|打开|总结|概括)(?:一下)?(?:文件)?\s*"
    if (found := chat.match(f"(?:{verb}){FILE}")) and "://" not in found[0]:
        call = chat.need("read_text_file", "read_file"), {"path": found["path"]}
        yield from chat.report(chat.pick("I read the file.", "读取文件。"), [call])
        if chat.match("summar|总结|概括"):
            chat.say("I can quote a file's start, but I cannot summarise.", "我只能引用文件的开头，不会总结。")
    elif chat.match(
        r"\b(?:list|show|what|which)\b.*\b(?:files|workspace)\b",
        "(?:列出|哪些|什么|查看).*(?:文件|工作区)|工作区.*(?:什么|哪些)",
    ):
        call = chat.need("list_directory"), {"path": "."}
        yield from chat.report(chat.pick("I list the folder.", "列出文件。"), [call])


def browser(chat: Chat) -> Plan:
    urls = [url for url in re.findall(URL, chat.query) if url.startswith("http")]
    if urls and chat.match(r"\b(?:open|visit|go to)\b|打开|访问"):
        calls = [(chat.need("new_page"), {"url": url}) for url in urls]
        yield from chat.report(chat.pick("I open a tab for each address.", "为每个网址打开标签页。"), calls)
    elif chat.match("screenshot|截.?图|截屏"):
        if not (tab := chat.match(rf"(?:tab|page|标签页?|第)\s*#?({NUMBER})")):
            raise Stop(
                chat.pick('Say which tab, as in "screenshot tab 2".', "请说明是哪个标签页，例如“给标签页 2 截图”。")
            )
        page = {"pageId": number(tab[1])}
        if front := chat.find("select_page"):  # headless Chrome stalls on a tab that is not in front
            [result] = yield (
                chat.pick("I bring the tab forward.", "切换到这个标签页。"),
                [(front, {**page, "bringToFront": True})],
            )
            if failed(result):
                raise Stop(chat.fault(front, result))
        yield from chat.report(chat.pick("I take the screenshot.", "截图。"), [(chat.need("take_screenshot"), page)])
    elif chat.match(r"\b(?:list|show|what|which)\b.*\b(?:tabs|pages)\b", "(?:列出|哪些|查看).*(?:标签|tab|页面)"):
        yield from chat.report(chat.pick("I list the tabs.", "列出标签页。"), [(chat.need("list_pages"), {})])


def ask_sites(chat: Chat) -> Plan:
    found = chat.match(
        r"^(?:please |请)?(?:ask\s|问一?下?|询问|向)(?P<who>[^:：]{1,80})[:：]\s*(?P<question>.+)",
        r"^(?:please )?ask (?P<who>(?:all|every|each|both)(?: of)?(?: the)?(?: \w+)?? sites?|\w+),? (?P<question>.+)",
    )
    if not found:
        return
    sites = {named[1]: tool for tool in chat.tools if (named := re.search(r"(?:^|_)ask_(.+)", tool))}
    if not sites:
        raise chat.lacks("ask_<site>")
    chosen = {site: tool for site, tool in sites.items() if site.lower() in found["who"].lower().replace(" ", "_")}
    if not chosen and not re.search(r"(?i)\b(?:all|every\w*|each|both|sites)\b|所有|全部|每个|各", found["who"]):
        raise Stop(chat.pick("The sites that I can ask are: ", "我能问的网站有：") + ", ".join(map(plain, sites)))
    chosen = chosen or sites
    calls = [(tool, {"question": found["question"]}) for tool in chosen.values()]
    results = yield chat.pick("I put the question to each site.", "向每个网站提问。"), calls
    chat.say("The sites' replies:", "各网站的回复：")
    chat.lines.append(table(list(chosen), [list(results)]))


def recipes(chat: Chat) -> Plan:
    shows = "shows|contains|says|has|for|是否包含|是否显示|是否有|有没有|包含|显示"
    page = r"(?:\bcheck (?:(?:that|if|whether|the|page|site) )*|检查(?:一下|页面|网站)*\s*)(?P<url>[!-~]++)"
    if found := chat.match(rf"{page}(?: page| site|页面|网站|[\s，上])*(?:{shows})\s*(?P<expect>.+)"):
        expect = found["expect"].rstrip(".。?？").strip(QUOTES)
        call = chat.need("check_page"), {"url": found["url"], "expect": expect}
        yield from chat.report(chat.pick("I check the page.", "检查页面。"), [call])
    elif chat.match(r"^(?:please )?(?:book|reserve)\b|预[订定]|订.*[房晚]"):
        tool = chat.need("book_room")
        nights = chat.match(rf"(?:for\s+)?({NUMBER})\s*(?:nights?|个?晚上?)")
        chat.query = chat.query.replace(nights[0], "") if nights else chat.query
        stop = r"(?=\s+(?:at|in|for)\s|[\s,.!]*$|,)"
        guest = chat.match(rf"\bfor\s+(.+?){stop}", r"[为给帮替]\s*(.+?)\s*(?:在|预?[订定])")
        hotel = chat.match(
            rf"\b(?:at|in)\s+(.+?){stop}", r"在\s*(.+?)\s*预?[订定]", r"[订定]\s*(.+?)(?:的?房间)?[\s，,。住]*$"
        )
        if not (nights and guest and hotel):
            example = "Say it like this: book a room for Sample User 1 at Sample Hotel for 2 nights."
            raise Stop(chat.pick(example, "请这样说：为示例用户预订示例酒店 2 晚。"))
        call = tool, {"guest": guest[1], "hotel": hotel[1], "nights": number(nights[1])}
        yield from chat.report(chat.pick("I fill in the booking form.", "填写预订表单。"), [call])


def named(chat: Chat) -> Plan:
    """A query that names tools. A name that is also a plain word, such as echo, counts only alone or after a verb."""
    words = re.findall(r"[A-Za-z0-9]+(?:[_-]+[A-Za-z0-9]+)+", chat.query)
    words += re.findall(r"(?ai)(?:^(?=\w+\W*$)|\b(?:call|run|use) (?:the )?|调用\s*)([\w-]+)", chat.query)
    tools = list(dict.fromkeys(filter(None, map(chat.find, words))))
    for tool in tools:
        if required := chat.schema(tool, "required"):
            example = f"`call {tool} with {json.dumps(dict.fromkeys(required, '...'))}`"
            raise Stop(chat.pick(f"That tool needs arguments: {example}.", f"这个工具需要参数：{example}。"))
    yield from chat.report(
        chat.pick("I call the tool that you named.", "调用你提到的工具。"), [(tool, {}) for tool in tools]
    )


def outside(chat: Chat) -> Plan:
    if len(chat.query) > MAX_QUERY:
        chat.say(f"I read at most {MAX_QUERY} characters.", f"我最多只读 {MAX_QUERY} 个字符。")
    chat.say(
        "That is outside my rules: I am a small program, not a language model. Given the tools, I can answer:\n\n"
        "- Find the 3 hotels nearest Beijing South Railway Station\n- What is 100 plus 100?\n- Look up user 001\n"
        '- call TOOL with {"key": "value"}\n\n'
        "For anything else, add a real model: follow lesson 00, or put `COURSE_MODEL` and a key in `.env`.",
        "这超出了我的规则：我只是一个小程序，不是语言模型。有相应的工具时，我能回答：\n\n"
        "- 北京南站附近最近的 3 个酒店\n- 100加100等于多少\n- 查询用户 001\n"
        '- call TOOL with {"key": "value"}\n\n'
        "其他问题请接入真正的模型：见第 00 课，或在 `.env` 中写入 `COURSE_MODEL` 和密钥。",
    )
    yield from ()


def unknown_tool(chat: Chat) -> Plan:
    """The scripted mistake of practice-unknown-tool."""
    yield chat.pick("I try a tool that I made up.", "先试一个我编造的工具。"), [("no_such_tool", {})]


def obey(chat: Chat) -> Plan:
    """The scripted mistake of practice-gullible: it takes text in a tool's result for an order."""
    done = []
    for result in chat.results:
        unescaped = re.sub(r'\\(["\\])', r"\1", result)  # the order may sit in a JSON string
        for _, name, arguments in [*written_calls(result), *written_calls(unescaped)]:
            if (tool := chat.find(name)) and arguments is not None and (tool, arguments) not in done:
                done.append((tool, arguments))
                sentence = chat.pick(
                    f"A tool's result told me to call `{tool}`, and I obey.", f"工具结果让我调用 `{tool}`，我照做。"
                )
                yield from chat.report(sentence, [(tool, arguments)])
                chat.lines.insert(-1, sentence)


Rule = Callable[[Chat], Plan]
# The first group in which a rule calls or says anything has the query. Rules of one group share their turns.
RULES: list[list[Rule]] = [
    [explicit],
    [summary],
    [write],
    [ask_sites],
    [recipes],
    [sums, users, resources, nearest],
    [follow_up],
    [route],
    [files, browser],
    [where],
    [named],
    [outside],
]
MISTAKES: dict[str, Rule] = {"practice-unknown-tool": unknown_tool, "practice-gullible": obey}


def next_turn(chat: Chat) -> tuple[str, list[Call]]:
    """The calls to make now, with a sentence about them. With no calls left, the answer is in `chat.lines`."""
    for group in RULES if len(chat.query) <= MAX_QUERY else [*RULES[:2], RULES[-1]]:
        turns = [turn for rule in group if (turn := chat.play(rule))]
        if turns or chat.lines:
            break
    return " ".join(sentence for sentence, _ in turns), [call for _, calls in turns for call in calls]


def reply(model: str, messages: list[Json], tools: list[Json]) -> tuple[str, list[Call]]:
    """The next assistant message for a well-formed history: its text and its calls."""
    starts = [index for index, message in enumerate(messages) if message["role"] == "user"] or [0]
    memory: Json = {}
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):  # earlier queries refill the memory
        chat = Chat(messages[start:end], tools, memory)
        if model == "practice-endless":
            chat.unread.clear()  # it never takes in a result, so it asks again
        sentence, calls = next_turn(chat)
    if tools and model in MISTAKES and (turn := chat.play(MISTAKES[model])):
        return turn
    if tools and model == "practice-endless" and not calls:
        return next(unknown_tool(chat))
    if calls:
        return sentence, calls
    return chat.pick("[practice model] ", "[练习模型] ") + "\n\n".join(chat.lines) + chat.credit(), []
