"""The practice model's rules for the map: the hotel task, its follow-ups, and where things are."""

import json
import re
import zlib
from collections.abc import Callable
from typing import Any

from practice_chat import HAN, NUMBER, Call, Chat, Json, Plan, Stop, failed, number, plain, table

PAGE, MAX_RADIUS, MAX_SEARCHES = 20, 50_000, 7  # a search gives at most one page of places

# A place's name ends with the sentence ("St." ends none) or where the next request begins.
NEXT = r"(?:and|then|open|show|save|write|put|title|give|display|with|please|in (?:\w+ ){0,3}(?:tabs?|browser))\b"
END = rf"(?=\s*(?:[,;:?!，。？\n]|\.?$|(?<!\bSt)(?<!\bMt)\.\s|\s(?:and\s+)?(?!and\b){NEXT}|\s(?:on foot|by walking)))"
PLACE = rf"(?P<place>.{{1,80}}?){END}"
NEAR = r"(?:nearest|closest|nearby|near|close|next|around)"
FILLER = r"(?:find|locate|show|list|give|get|search|for|up|me|us|want|need|recommend|write|save|open|about|of|and|then"
FILLER += r"|what|which|where|what's|where's|how|far|are|is|there|that|the|an?|any|some|top|good|best|highest|ones"
FILLER += rf"|(?:\w+-)?rated|{NEAR}|{NUMBER})"
ASKING = r"(?:请问?|麻烦|帮[我忙]|给我|我[想要]|告诉我|查询|搜索|[查找搜]一?下|找[出到]|列出|推荐|看看|打开|[查找搜])*"
COUNTER = rf"(?P<count>{NUMBER})\s*[个家间所座处]"
ORDINALS = ["first|1st|nearest|closest|最近", "second|2nd", "third|3rd", "fourth|4th", "fifth|5th"]


def read(chat: Chat, tool: str, result: str, extract: Callable[[Json], Any]) -> Any:
    """Take what is needed from a map's JSON, or stop and show what came instead."""
    try:
        data = json.JSONDecoder().raw_decode(result.lstrip())[0]
        value = extract(data)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Stop(chat.fault(tool, result)) from None
    if "source" in data:
        chat.source = data["source"]
    return value


def locate(chat: Chat, *places: str) -> Plan:
    """The "lon,lat" of each place."""
    tool, names = chat.need("maps_geo"), ", ".join(map(plain, places))
    results = yield chat.pick(f"I look up {names}.", f"先查{names}的位置。"), [(tool, {"address": p}) for p in places]
    locations = []
    for name, result in zip(map(plain, places), results, strict=True):
        found = read(chat, tool, result, lambda data: [hit["location"] for hit in data["results"]])
        if not found:
            raise Stop(chat.pick(f"The map knows no place called {name}.", f"地图上找不到“{name}”。"))
        chat.say(f"{name} is at {plain(found[0])}.", f"{name}的坐标是 {plain(found[0])}。")
        if len(found) > 1:
            chat.lines[-1] += chat.pick(
                f" That is the first of {len(found)} matches.", f"（{len(found)} 个结果中的第一个）"
            )
        locations.append(found[0])
    return locations


def wanted_in_chinese(chat: Chat) -> tuple[str, str, float] | None:
    start = (
        rf"(?:^|[，,。；;\n]|然后)\s*(?:然后)?再?{ASKING}(?:(?<=[查找搜下出到荐])\s*{COUNTER})?\s*(?:我?在|距?离|距)?"
    )
    place = rf"(?P<place>[^，,。；;\n]{{1,80}}?)(?:[，,]?(?:附近|周边|周围|旁边)|最近(?=的|\s*{NUMBER}\s*[个家]))"
    between = rf"(?:最近|距离|有没有|有哪些|有什么|评分最高|[的有前\s，,]|{NUMBER}\s*[个家间所座处])*+"
    kind = r"(?P<kind>[^，,。；;？?！!\n]{1,20}?)(?=$|[，,。；;？?！!\n]|[有是在]哪|有什么|[吗呢并]|然后|的[图照])"
    if not (found := chat.match(start + place + between + kind)):
        return None
    later = re.search(COUNTER, chat.query[found.end("place") : found.end()])
    later = later or chat.match(rf"(?:最近的?|前|只要)\s*{COUNTER}")
    return found["place"].strip(), found["kind"].strip(), number(found["count"] or (later[1] if later else "3"))


def wanted_in_english(chat: Chat) -> tuple[str, str, float] | None:
    word = r"[^,;.?!\n]"
    for pattern in (
        rf"(?P<head>{word}{{1,80}}?)\s{NEAR}\s+(?:to|from)\s+{PLACE}",  # hotels closest to X
        rf"(?P<head>{word}{{1,80}}?)\s(?:nearest|closest|nearby|near|around)\s+{PLACE}",  # hotels near X
        rf"(?P<head>{word}{{0,80}}?\b(?:nearest|closest)\s{word}{{1,30}}?)\s(?:to|from|near|around)\s+{PLACE}",
    ):
        if not (found := chat.match(pattern)):
            continue
        # The kind is the last run of words that say something.
        runs = re.split(rf"(?i)(?<!\S){FILLER}(?!\S)", found["head"])
        kind = next((run.strip() for run in reversed(runs) if run.strip()), "")
        if kind and not re.search(rf"(?i)(?:\bthe|{NUMBER})$", found["head"]):
            counts = re.findall(rf"(?i)(?<!user )(?<!\d){NUMBER}", found["head"])
            counts = counts or re.findall(rf"(?i)\b(?:nearest|closest|top) ({NUMBER})\b(?=\s*(?:[,.?!]|$))", chat.query)
            default = 3 if kind.endswith("s") or "rated" in found["head"] else 1
            place = re.sub(r"(?i)^the\s+|\s(?:to|in|as)\s+\S+\.md$", "", found["place"]).strip("\"'“” ")
            return place, kind, number(counts[-1]) if counts else default
    return None


def search(chat: Chat, kind: str, origin: str, count: int) -> Plan:
    """The ids of the places within a radius that holds enough of them, yet not so many that the map leaves some out."""
    tool = chat.need("maps_around_search")
    low, high, radius, ids = 0, 0, 1000, []
    for _ in range(MAX_SEARCHES):
        sentence = chat.pick(f"I search for {plain(kind)} within {radius} m.", f"搜索 {radius} 米内的{plain(kind)}。")
        [result] = yield sentence, [(tool, {"keywords": kind, "location": origin, "radius": str(radius)})]
        found = read(chat, tool, result, lambda data: list(dict.fromkeys(poi["id"] for poi in data["pois"])))
        if len(found) >= PAGE:
            high, ids = radius, found
        elif len(found) >= count or radius == MAX_RADIUS:
            return found
        else:
            low = radius
        radius = (low + high) // 2 if high else min(radius * 4, MAX_RADIUS)
    chat.say(
        f"The map gave only {len(ids)} places, so a nearer one may be missing.",
        f"地图只给出 {len(ids)} 个地点，可能漏掉更近的。",
    )
    return ids


def nearest(chat: Chat) -> Plan:
    """The hotel task, for any place, kind and count."""
    if not (request := (wanted_in_chinese if chat.chinese else wanted_in_english)(chat)):
        return
    place, kind, count = request
    chat.memory.pop("ranking", None)  # if this search fails, "the first one" must not mean an older one
    if count not in range(1, PAGE + 1):
        raise Stop(
            chat.pick(f"Ask for 1 to {PAGE} places: a search gives no more.", f"一次只能找 1 到 {PAGE} 个地点。")
        )
    [origin] = yield from locate(chat, place)
    if not (ids := (yield from search(chat, kind, origin, int(count)))):
        raise Stop(chat.pick(f"The map has no {plain(kind)} within 50 km.", f"50 公里内没有找到{plain(kind)}。"))

    tool = chat.need("maps_search_detail")
    sentence = chat.pick(
        "A search gives no locations, so I get each place's details.", "搜索结果没有坐标，逐个查询详情。"
    )
    hits = []
    for result in (yield sentence, [(tool, {"id": id}) for id in ids]):  # one failure spoils the whole ranking
        hit = read(chat, tool, result, lambda data: {**data, "name": data["name"], "location": str(data["location"])})
        if not chat.chinese and hit.get("alias") and not re.search(HAN, str(hit["alias"])):
            hit["name"] = hit["alias"]
        hits.append(hit)

    names = ", ".join(plain(hit["name"]) for hit in hits)
    chat.say(f"I found, in no order: {names}.", f"找到（未排序）：{names}。")  # stands if the distances can't be had
    tool = chat.need("maps_distance")
    arguments = {"origins": "|".join(hit["location"] for hit in hits), "destination": origin, "type": "0"}
    [result] = yield chat.pick("I measure how far each one is.", "测量每个地点的距离。"), [(tool, arguments)]
    for index, hit in enumerate(hits, 1):
        hit["metres"] = read(chat, tool, result, lambda data, index=index: distance(data, index))  # type: ignore[misc]
    hits = sorted(hits, key=lambda hit: (hit["metres"], hit["name"]))[: int(count)]
    chat.memory["ranking"] = place, origin, hits, chat.source

    title = chat.pick(f"The {plain(kind)} nearest {plain(place)}", f"离{plain(place)}最近的{plain(kind)}")
    header = chat.pick("#,Name,Distance (m),Rating,Address,Photo", "#,名称,距离（米）,评分,地址,图片").split(",")
    columns = ("name", "metres", "rating", "address", "photo")
    rows = [
        [rank, *("-" if hit.get(c) in (None, "", []) else hit[c] for c in columns)] for rank, hit in enumerate(hits, 1)
    ]
    chat.lines[-1] = title + chat.pick(", in a straight line:", "（直线距离）：")
    chat.lines.append(table(header[:-1], [row[:-1] for row in rows]))
    if len(hits) < count:
        chat.say(f"The map has only {len(hits)} within 50 km.", f"50 公里内只有 {len(hits)} 个。")
    chat.query = chat.query.replace(place, "", 1)  # "Photo Museum" asks for no photos
    stem = "nearest-" + re.sub(r"\W+", "-", kind.lower())
    yield from present(chat, hits, stem, f"# {title}\n\n{table(header, rows)}{chat.credit()}\n")
    yield from follow_up(chat)


def distance(data: Json, origin: int) -> int:
    return {int(row["origin_id"]): round(float(row["distance"])) for row in data["results"]}[origin]


def present(chat: Chat, hits: list[Json], stem: str, document: str) -> Plan:
    """Open and title a tab for each photo, and save the table, in two turns."""
    tabs = chat.match(r"(?a)\b(?:photos?|pictures?|images?|tabs?|browser)\b|图片|照片|浏览器|标签页")
    save = chat.match(r"\b(?:save|write|file)\b|保存|写入|写到|文件")
    opener, lister, writer = (chat.find(name) for name in ("new_page", "list_directory", "write_file"))
    shown = []
    if tabs and not opener:
        chat.lines.append(chat.pick("I opened no tabs. ", "没有打开标签页。") + str(chat.lacks("new_page")))
    elif tabs:
        for hit in hits:
            if re.match("https?://", str(hit.get("photo"))):
                shown.append(hit)
            else:
                chat.say(
                    f"{plain(hit['name'])} has no photo, so it has no tab.",
                    f"{plain(hit['name'])}没有图片，未打开标签页。",
                )
    if save and not writer:
        chat.lines.append(chat.pick("I saved no table. ", "没有保存表格。") + str(chat.lacks("write_file")))
    writer = writer if tabs or save else None

    calls: list[Call] = [(str(opener), {"url": hit["photo"]}) for hit in shown]
    calls += [(lister, {"path": "."})] if lister and writer else []
    sentence = chat.pick("I open each photo in its own tab.", "每张图片打开一个标签页。")
    results = yield sentence if shown else chat.pick("I look for a free file name.", "找一个没用过的文件名。"), calls

    calls, outcomes = [], []  # for each call: how its result begins if it worked, and what to say then
    for hit, result in zip(shown, results, strict=False):
        # The list has every tab, perhaps another with this URL, but only the new one is selected.
        page = re.search(r"(?m)^(\d+): .* \[selected\](?: isolatedContext=\S+)?$", result)
        name = plain(hit["name"])
        if failed(result) or not page:
            chat.say(f"No tab for {name}. ", f"{name}的标签页没有打开。", chat.fault(str(opener), result))
        elif not (script := chat.find("evaluate_script")):
            chat.say(
                f"Tab {page[1]} has no title. ", f"标签页 {page[1]} 没有改标题。", str(chat.lacks("evaluate_script"))
            )
        else:
            function = f"() => document.title = {json.dumps(str(hit['name']), ensure_ascii=False)}"
            quick = {"waitForStableDom": False} if "waitForStableDom" in chat.schema(script, "properties") else {}
            calls.append((script, {"pageId": int(page[1]), "function": function, **quick}))
            outcomes.append(("Script ran", chat.pick(f"Tab {page[1]} shows {name}.", f"标签页 {page[1]}：{name}。")))
    sentences = [chat.pick("I title each tab.", "把标签页标题改为名称。")] if calls else []
    if writer and lister and failed(results[-1]):
        chat.say("I saved no table. ", "没有保存表格。", chat.fault(lister, results[-1]))
    elif writer:
        if named := chat.match(r"(?:\s|保存[到为]|写[入到])([\w-]+)\.md\b"):
            stem = named[1]
        # Never write over an earlier file. With no way to look, a name made from the content is as safe.
        path, copy = f"{stem}.md" if lister else f"{stem}-{zlib.crc32(document.encode()):08x}.md", 1
        while lister and path.lower() in results[-1].lower():
            path = f"{stem}-{(copy := copy + 1)}.md"
        calls.append((writer, {"path": path, "content": document}))
        outcomes.append(("Successfully", chat.pick(f"The table is in `{path}`.", f"表格已写入 `{path}`。")))
        sentences.append(chat.pick("I save the table.", "保存表格。"))
    results = yield chat.pick(" ", "").join(sentences), calls
    for (tool, _), (sign, success), result in zip(calls, outcomes, results, strict=True):
        chat.lines.append(success if sign in result and not failed(result) else chat.fault(tool, result))


def walk(chat: Chat, start: str, end: str, origin: str, destination: str) -> Plan:
    tool, start, end = chat.need("maps_direction_walking"), plain(start), plain(end)
    [result] = yield (
        chat.pick("I ask for the walk.", "查询步行路线。"),
        [(tool, dict(origin=origin, destination=destination))],
    )
    metres, seconds = read(
        chat, tool, result, lambda d: [int(d["route"]["paths"][0][k]) for k in ("distance", "duration")]
    )
    minutes = round(seconds / 60)
    chat.say(
        f"From {start} to {end} is {metres} m on foot, about {minutes} min.",
        f"从{start}步行到{end} {metres} 米，约 {minutes} 分钟。",
    )


def ranking(chat: Chat) -> tuple[str, str, list[Json]]:
    if "ranking" not in chat.memory:
        raise Stop(
            chat.pick(
                "I have no list to go by. Ask for the hotels nearest a place first.",
                "还没有可用的列表。请先查找某地附近的酒店。",
            )
        )
    place, origin, hits, chat.source = chat.memory["ranking"]
    return place, origin, hits


def follow_up(chat: Chat) -> Plan:
    """Questions about the last ranking."""
    if chat.match(
        r"\b(?:best|highest|top)[ -]rat(?:ed|ing)|rat(?:ed|ing) (?:is )?(?:the )?(?:best|highest)|评[分价]最[高好]"
    ):
        rated = [hit for hit in ranking(chat)[2] if re.fullmatch(r"\d+(\.\d+)?", str(hit.get("rating")))]
        if not rated:
            raise Stop(chat.pick("The map gave no rating for any of them.", "地图没有给出它们的评分。"))
        best = max(float(hit["rating"]) for hit in rated)
        names = ", ".join(plain(hit["name"]) for hit in rated if float(hit["rating"]) == best)
        chat.say(
            f"Of the {len(rated)} with a rating, the best is {names}: {best}.",
            f"有评分的 {len(rated)} 个里，最高的是{names}：{best}。",
        )
    elif chat.match(r"how (?:far|long)|\bwalk|on foot|多远|多久|步行|走"):
        word = rf"\bthe (?:{'|'.join(ORDINALS)}|last)\b"
        if found := chat.match(rf"(?:第|\bnumber |#)\s*(?P<rank>{NUMBER})", word, "最后一|最近的"):
            place, origin, hits = ranking(chat)
            ranks = (rank for rank, words in enumerate(ORDINALS, 1) if re.search(words, found[0], re.I))
            rank = int(number(found["rank"])) if found.lastgroup else next(ranks, len(hits))
            if not 1 <= rank <= len(hits):
                raise Stop(chat.pick(f"The list has only {len(hits)}.", f"列表里只有 {len(hits)} 个。"))
            yield from walk(chat, place, hits[rank - 1]["name"], origin, hits[rank - 1]["location"])


def route(chat: Chat) -> Plan:
    """How far it is from one named place to another."""
    asked = r"\b(?:how (?:far|long)|distance|walk)\b"
    found = chat.match(
        rf"{asked}.{{0,30}}?\b(?:from|between) (?:the )?(?P<start>.{{1,80}}?) (?:to|and) (?:the )?{PLACE}",
        rf"how far is (?:the )?(?P<start>.{{1,80}}?) from (?:the )?{PLACE}",
        rf"^{ASKING}从?(?P<start>.{{1,40}}?)(?:步行|走路|走)?(?:到|距离|离)(?P<place>.{{1,40}}?)(?:步行|走路|[，,有要走的])*(?:多远|多久|距离)",
    )
    if not found:
        return
    start, end = found["start"].strip(), found["place"].strip()
    origin, destination = yield from locate(chat, start, end)
    if chat.match(r"\bwalk|on foot|how long|步行|走|多久"):
        yield from walk(chat, start, end, origin, destination)
        return
    tool, arguments = chat.need("maps_distance"), {"origins": origin, "destination": destination, "type": "0"}
    [result] = yield chat.pick("I measure the distance.", "测量距离。"), [(tool, arguments)]
    metres = read(chat, tool, result, lambda data: distance(data, 1))
    chat.say(f"They are {metres} m apart in a straight line.", f"两地直线距离 {metres} 米。")


def where(chat: Chat) -> Plan:
    english = rf"\b(?:where(?: is|'s)|(?:location|coordinates) of) (?:the )?{PLACE}"
    if found := chat.match(english, rf"^{ASKING}(?P<place>.{{1,40}}?)(?:在哪|在什么地方|的坐标|的位置|的经纬度)"):
        yield from locate(chat, found["place"].strip())
